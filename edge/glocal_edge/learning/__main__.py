"""The service's training process: `python -m glocal_edge.learning STATE share|correct`.

It prints why it failed, if a user can mend that.
"""

import sys
from pathlib import Path

from glocal.errors import GlocalError
from glocal_edge.learning.retrain import retrain
from glocal_edge.store.folder import open_store

if __name__ == "__main__":
    folder, job = sys.argv[1:]
    try:
        with open_store(Path(folder)) as db:
            retrain(db, share=job == "share")
    except GlocalError as error:
        print(error)
        sys.exit(error.exit_code)
