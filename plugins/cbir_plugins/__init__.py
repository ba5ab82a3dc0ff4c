"""The built-in plugins. They use only what `cbir_core` exports, as any other plugin does."""
