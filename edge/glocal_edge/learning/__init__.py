"""From labelled recordings to the upload, the local model and the wearer's correction."""
