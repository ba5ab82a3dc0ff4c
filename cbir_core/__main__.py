from cbir_core.cli import main

main()
