from cbir_core import Decoder, hookimpl


@hookimpl
def cbir_decoders() -> list[type[Decoder]]:
    return []
