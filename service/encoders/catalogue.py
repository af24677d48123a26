"""The encoders that a spec can name. Stored models rest on them, so a name's files must never change."""

from typing import Literal, NamedTuple

WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"


class File(NamedTuple):
    name: str
    bytes: int
    sha256: str


class Encoder(NamedTuple):
    name: str
    reads: Literal["text", "pictures"]
    licence: str
    repository: str  # on the Hugging Face Hub
    revision: str
    files: tuple[File, ...]
    architecture: Literal["bert", "mpnet", "dinov2"]
    width: int
    layers: int
    heads: int
    tokens: int  # the most that it reads of a text, or those of a picture
    work: float  # for a token of a text, or for a picture
    memory: int  # bytes, once it is loaded
    in_8_bits: bool = False  # for speed. The small ones gain little by it, and lose more precision

    @property
    def bytes(self) -> int:
        return sum(file.bytes for file in self.files)


_ALL = (
    Encoder(
        "minilm",
        "text",
        "Apache-2.0",
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        (
            File(WEIGHTS, 90868376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
            File(TOKENIZER, 466247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
        ),
        "bert",
        width=384,
        layers=6,
        heads=12,
        tokens=256,
        work=9e4,
        memory=150 * 2**20,
    ),
    Encoder(
        "multilingual",
        "text",
        "Apache-2.0",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        (
            File(WEIGHTS, 470641600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
            File(TOKENIZER, 9081518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
        ),
        "bert",
        width=384,
        layers=12,
        heads=12,
        tokens=128,
        work=1.8e5,
        memory=600 * 2**20,
    ),
    Encoder(
        "mpnet",
        "text",
        "Apache-2.0",
        "sentence-transformers/all-mpnet-base-v2",
        "e8c3b32edf5434bc2275fc9bab85f82640a19130",
        (
            File(WEIGHTS, 437971872, "78c0197b6159d92658e319bc1d72e4c73a9a03dd03815e70e555c5ef05615658"),
            File(TOKENIZER, 466021, "b8be2c30ba5dd723a6d5ee26d013da103d5408d92ddcb23747622f9e48f1d842"),
        ),
        "mpnet",
        width=768,
        layers=12,
        heads=12,
        tokens=384,
        work=7e5,
        memory=400 * 2**20,
        in_8_bits=True,
    ),
    Encoder(
        "dinov2",
        "pictures",
        "Apache-2.0",
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        (File(WEIGHTS, 88249960, "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"),),
        "dinov2",
        width=384,
        layers=12,
        heads=6,
        tokens=257,
        work=5.5e7,
        memory=250 * 2**20,
    ),
)
ENCODERS = {encoder.name: encoder for encoder in _ALL}
