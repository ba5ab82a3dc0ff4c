from cbir_core.app.cli import main

main()
