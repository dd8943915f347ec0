from embr_engine.compiled import kernel

__all__ = ["kernel"]
