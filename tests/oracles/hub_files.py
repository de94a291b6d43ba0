"""Real models' files, from the Hugging Face hub."""

from fnmatch import fnmatch
from pathlib import Path


def hub_folder(repository: str, *patterns: str) -> Path:
    """A folder with the repository's top-level files that match.

    It asks for them by name. `snapshot_download` also needs a commit's tree, which a mirror may lack.
    """
    from huggingface_hub import hf_hub_download, model_info

    names = [file.rfilename for file in model_info(repository).siblings or [] if "/" not in file.rfilename]
    wanted = [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]
    [folder] = {Path(hf_hub_download(repository, name)).parent for name in wanted}  # all of one commit
    return folder
