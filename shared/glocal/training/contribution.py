from glocal.methods.contribution import MAX_TOTAL_COUNT, Contribution

__all__ = ["MAX_TOTAL_COUNT", "Contribution"]
