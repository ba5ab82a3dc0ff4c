"""How a long operation tells its caller what it is doing."""

import logging


class Observer:
    """Subclass it to show progress. By default progress is dropped and notices are logged."""

    def progress(self, label: str, done: int, total: int) -> None:
        """Hear that the step called `label` has finished `done` of its `total` items. By default it does nothing."""

    def notice(self, message: str) -> None:
        """Hear of something that the user should know. By default it is a warning of the `cbir` logger."""
        logging.getLogger("cbir").warning(message)
