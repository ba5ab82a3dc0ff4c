"""How a long operation tells its caller what it is doing."""

import logging


class Observer:
    """Subclass it to show progress. By default progress is dropped and notices are logged."""

    def progress(self, label: str, done: int, total: int) -> None:
        pass

    def notice(self, message: str) -> None:
        logging.getLogger("cbir").warning(message)
