from glocal.methods.contribution import as_vectors

__all__ = ["as_vectors", "contribute", "local_model"]


def contribute(windows, method):
    return method.summarise(windows)


def local_model(contribution, method):
    return method.local_model(contribution)
