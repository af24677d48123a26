"""Each encoder against its makers' own implementation: python -m tests.support.makers

Their outputs are in makers.npz. To record them again, run this file with `record`, in an environment that has
sentence-transformers and pillow.
"""

import sys
from pathlib import Path
from runpy import run_path

import numpy as np
from PIL import Image

RECORDED = Path(__file__).with_name("makers.npz")
LEAST_COSINE = 0.999
TEXTS = [
    "I am still waiting on my card?",
    "Why was I charged twice for the same transfer, and how do I get the money back?",
    "",
    " \t\n",
    "ok",
    "  MiXeD case, naïve café, a\x00b, 12,345.67 € and https://example.com/a?b=c ",
    "Wo ist meine Überweisung? Sie sollte längst angekommen sein.",
    "Моя карта не работает уже три дня",
    "私のカードはいつ届きますか。我的卡丢了",
    "أين بطاقتي؟ मेरा कार्ड कहाँ है",
    "🙂🎉 thanks!!!",
    "[CLS] tokens <pad> that <s> are [SEP] special <mask> to it",
    "x" * 300,
    " ".join(f"On day {day} the parcel was still not here, so I wrote again." for day in range(400)),
    "雨が降っています。" * 2000,
]


def pictures():
    fractal = Image.effect_mandelbrot((640, 427), (-2, -1, 1, 1), 60)
    shades = [each("L").resize(fractal.size) for each in (Image.linear_gradient, Image.radial_gradient)]
    scene = Image.merge("RGB", [fractal, *shades])
    clear = Image.merge("RGBA", [*scene.split(), shades[1]])
    sizes = [(224, 224), (301, 1111), (2500, 1700), (28, 28), (900, 7), (5, 4)]
    modes = [scene.convert(mode) for mode in ("L", "P", "1", "CMYK")]
    return [scene, clear, Image.new("RGB", (300, 300), "white"), *map(scene.resize, sizes), *modes]


def cosines(name):
    import pyarrow as pa

    from riskmin.service.encoders import running
    from riskmin.service.encoders.catalogue import ENCODERS

    if (encoder := ENCODERS[name]).reads == "text":
        rows = running.encode_texts(encoder, pa.array(TEXTS))
    else:
        crops = list(map(running.crop, pictures()))
        rows = running.encode_pictures(encoder, len(crops), crops.__getitem__)
    assert rows.dtype == np.float32 and np.allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-5)
    with np.load(RECORDED) as recorded:
        theirs = recorded[name].astype(float)
    return (rows * theirs).sum(axis=1) / np.linalg.norm(theirs, axis=1)


def record():
    from sentence_transformers import SentenceTransformer
    from transformers import AutoModel, BitImageProcessorPil

    outputs = {}
    for name, encoder in run_path(Path(__file__).parents[2] / "service/encoders/catalogue.py")[
        "ENCODERS"
    ].items():
        source, pin = encoder.repository, {"revision": encoder.revision}
        if encoder.reads == "text":
            outputs[name] = SentenceTransformer(source, **pin).encode(TEXTS)
        else:
            pixels = BitImageProcessorPil.from_pretrained(source, **pin)(pictures(), return_tensors="pt")
            outputs[name] = AutoModel.from_pretrained(source, **pin)(**pixels).pooler_output.detach().numpy()
    np.savez(RECORDED, **{name: rows.astype(np.float16) for name, rows in outputs.items()})


def check():
    from riskmin.service.encoders.catalogue import ENCODERS

    least = {name: float(cosines(name).min()) for name in ENCODERS}
    print("The least cosines with the makers' outputs:", least)
    sys.exit(not all(cosine >= LEAST_COSINE for cosine in least.values()))


if __name__ == "__main__":
    record() if sys.argv[1:] == ["record"] else check()
