"""How a long operation tells its caller what it is doing."""

import logging


class Observer:
    """Receives the progress and the notices of long operations.

    Subclass it, and pass an instance as the `observer` of `Catalog.open`, `Catalog.create` or `evaluate`. This base
    class drops progress, and sends notices to the `cbir` logger.
    """

    def progress(self, label: str, done: int, total: int) -> None:
        """Report that the step called `label` has finished `done` of its `total` items. By default it does nothing."""

    def notice(self, message: str) -> None:
        """Receive a `message` that the user should see. By default, log it as a warning of the `cbir` logger."""
        logging.getLogger("cbir").warning(message)
