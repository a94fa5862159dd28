"""Scripts without spaces, in which one word gives the label away."""

import json
import random

import pytest

from methods.bias.overlap import WordOverlap
from methods.bias.words import BagOfWords
from tasks import Row
from tasks.data import load_data
from tasks.loading import load_task
from tasks.words import lacks_spaces
from tests.support import json_lines

SCRIPTS = {  # the word for "not", and others
    "thai": "ไม่ แมว กิน ปลา บ้าน น้ำ ข้าว คน รถ เดิน นอน ดี",
    "lao": "ບໍ່ ແມວ ກິນ ປາ ເຮືອນ ນ້ຳ ເຂົ້າ ຄົນ ລົດ ຍ່າງ ນອນ ດີ",
    "khmer": "មិន ឆ្មា ញ៉ាំ ត្រី ផ្ទះ ទឹក បាយ មនុស្ស ឡាន ដើរ ដេក ល្អ",
    "chinese": "不 猫 吃 鱼 房子 水 米饭 人 汽车 走 睡觉 好",
    "japanese": "ない 猫 食べる 魚 家 水 ご飯 人 車 歩く 寝る テレビ",
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_audit_the_bag_of_words_and_the_probe_find_the_word(cli, tmp_path, script):
    (cue, *others), rng, records = SCRIPTS[script].split(), random.Random(0), []
    for number in range(200):
        claim = rng.choices(others, k=8)
        claim[rng.randrange(8)] = cue if number % 2 else rng.choice(others)
        records.append({"claim": "".join(claim), "evidence": f"e{number}", "label": "ab"[number % 2]})
    (path := tmp_path / "data.jsonl").write_text(json_lines(records))
    audit = json.loads(cli("audit", path, "--json").out)
    assert audit["claim_only"]["accuracy"] > 90
    assert any(found["phrase"] in cue for found in audit["give_aways"]["b"])
    data, model = load_data(load_task(str(path))), BagOfWords()
    logits = model.predict(model.fit_rows(data.train.rows, 2)[0], data.tests["test"].rows)["bias"]
    assert (logits.argmax(axis=1) == data.tests["test"].gold).mean() > 0.8
    assert "hard" not in data.subsets or len(data.subsets["hard"].positions) < 8


def test_overlap_sees_a_thai_claim_inside_its_evidence():
    assert WordOverlap().features(Row("", "แมวกินปลา", ("วันนี้แมวกินปลาที่บ้าน",), 0))[:3] == [True, True, 1]


def test_a_few_foreign_names_change_nothing():
    assert not lacks_spaces(["Bangkok (กรุงเทพ) is a city.", *["A cat eats a fish in the house."] * 50])
