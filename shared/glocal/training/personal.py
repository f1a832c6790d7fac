def personalise(model, windows):
    return model.method.personalise(model, windows)
