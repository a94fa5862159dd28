import shutil

import pytest

from tasks import InputError
from tasks.checkpoints import find_checkpoint


def test_a_folders_revision_follows_its_content_and_not_its_path(encoder_folder, tmp_path):
    copy = shutil.copytree(encoder_folder, tmp_path / "moved")
    assert find_checkpoint(str(copy)).revision == find_checkpoint(str(encoder_folder)).revision
    assert find_checkpoint(str(copy)).name == "moved"
    with (copy / "model.safetensors").open("ab") as weights:
        weights.write(b"0")
    assert find_checkpoint(str(copy)).revision != find_checkpoint(str(encoder_folder)).revision


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"neither a folder with a config\.json"):
        find_checkpoint(str(tmp_path))
