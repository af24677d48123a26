"""What the training form displays, and the spec that a reader of those words would expect.

Only visible texts are used: no control's name or value, and none of the page's code.
"""

import re


def _pairs(text):
    return dict(pair.split("=") for pair in text.split("|"))


_WORDS = _pairs(
    "Automatic (auto)=auto|Neural network (mlp)=mlp|Convolutional network (cnn)=cnn|Hinge (SVM)=hinge|"
    "Number of mistakes=zero_one|Ridge (l2)=l2|Lasso (l1)=l1|Exponential of squares=exp_square|"
    "Square roots (l½)=l_half|Number of features (l0)=l0|All at once (softmax)=softmax|In pairs=ovo|"
    "Each against the rest=ovr|Standardise each column=standard|By median and quartiles=robust|"
    "One scale for all columns=global|Each row to length 1=unit_rows|Fill in the mean=mean|"
    "Fill in, and mark as missing=indicator|Clip them=clip|Leave out their rows=drop|Keep them=keep|"
    "More if it is rare (tf-idf)=tfidf|Once=binary|Look for them=auto|Just shuffle=rows|The loss=risk|"
    "Gaussian (rbf)=rbf|Move, turn and zoom=shift|Also mirror=flip|A GPU, if there is one=auto|The CPU=cpu|"
    "A GPU=cuda|The best=best|One level from the rest=single|Into two sets=sets|If one is quicker=auto"
)
_TRUTHS = {"Yes": True, "No": False, "As many cases as its weight": True, "One case": False}
_OPEN = ("automatic", "optional", "no limit", "one plain network", "try those that suit", "")
_LEFT_OUT_IF_NONE = ("weight", "kernel.landmarks", "text.characters")

# A * stands for the family.
FIELDS = _pairs(
    "Column to predict=target|Column of row weights=weight|A row stands for=weight_counts|"
    "Recall, in %=threshold.recall|Precision, in %=threshold.precision|Threshold=threshold|"
    "Calibrate the probabilities=calibrate|Highest error rate, in %=guarantee.error_rate|"
    "Lowest recall, in %=guarantee.recall|Coverage, in %=guarantee.sets|"
    "Confidence, in %=guarantee.confidence|Rows set aside, in %=guarantee.fraction|Folds=validation.folds|"
    "Share held out, in %=validation.fraction|Related rows=validation.split|Group column=validation.group|"
    "Time column=validation.time|Choose settings by=validation.metric|Model=model|"
    "Blend the best models=auto.blend|Number of pairs=additive.pairs|Kernel=kernel.type|Gamma=kernel.gamma|"
    "Degree=kernel.degree|Constant term=kernel.coef0|Landmarks=kernel.landmarks|Hidden layers=mlp.hidden|"
    "Networks to average=*.members|Vary the pictures=cnn.augment|Channels of the first layer=cnn.channels|"
    "Train on=cnn.device|Trees=forest.trees|Greatest depth=forest.max_depth|Splits=forest.splits|"
    "Fewest rows in a leaf=*.min_leaf|Features tried at a split=forest.max_features|Rounds=boosting.rounds|"
    "Learning rate=boosting.step|Most leaves in a tree=boosting.leaves|A category is split=boosting.levels|"
    "Columns tried at a split=boosting.column_share|Most ratios of columns=boosting.ratios|Scaling=scale|"
    "Missing numbers=missing|Outliers=outliers|Use the weekday, hour and month of dates=calendar|"
    "Longest run of words=text.ngrams|A word counts=text.weighting|Fewest rows with a word=text.min_count|"
    "Runs of letters=text.characters|Height and width=image.shape|Encoder=encoder|Loss=loss|Penalty=penalty|"
    "Largest shift to train on, in pixels=image.jitter|Centre and straighten each picture=image.deskew|"
    "Share of lasso=l1_ratio|Lambda=lambda|C=C|Highest complexity=max_complexity|Highest risk=max_risk|"
    "Several classes=multiclass|Solver=solver|Solver's step=solver_options.step|Tolerance=epsilon|"
    "Rows in a batch=solver_options.batch_size|Momentum=solver_options.momentum|Name=name|Seed=seed|"
    "Most passes over the rows=max_epochs|Fit an intercept=intercept|Time limit, in seconds=max_seconds|"
    "Use a cluster=distributed"
)
LISTS = ("mlp.hidden", "text.characters", "image.shape")
_NAMES = ("target", "weight", "validation.group", "validation.time", "name")
_SAYS = {
    "Balance both (F1)": ("threshold", "f1"),
    "Balance the classes": ("class_weight", "balanced"),
    "Use my weights": ("class_weight", {}),
    "Minimise my costs": ("costs", {}),
    "Pairs that I choose": ("additive.pairs", []),
    "Choose how words are counted (also beside an encoder)": ("text", {}),
    "Treat each row as a picture": ("image", {}),
}
_ONLY_LEAD_ON = [
    "A cell may list several tags, as in billing|refund",
    "How to answer",
    "Class weights",
    "Guarantee",
    "Held-out rows",
    "Columns that act together",
    "Strength of the penalty",
]
TRIED = ": values to try"


def _value(path, label, text, family):
    if isinstance(text, bool):
        return text
    if text.lower() in _OPEN or (text.lower() == "none" and path in _LEFT_OUT_IF_NONE):
        return None
    if path in _NAMES:
        return text
    if path in LISTS:
        return [int(each) for each in text.split()]
    if path == "encoder":
        return (
            ("none" if family == "auto" or not label else None)
            if text == "None"
            else re.search(r"\((\w+)", text)[1]
        )
    if re.fullmatch(r"[-\d.e]+", text):
        return round(float(text) / 100, 12) if "%" in label else (int if text.isdigit() else float)(text)
    if text in _TRUTHS and path != "cnn.augment":
        return _TRUTHS[text]
    return "none" if text == "No" else _WORDS.get(text, text.lower().replace(" ", "_"))


def _put(spec, path, value):
    top, _, inner = path.partition(".")
    if inner:
        spec[top] = spec.get(top, {}) | {inner: value}
    else:
        spec[top] = value


def _add_line(spec, group, cells, family, classes):
    first, second, *third = cells if len(cells) > 1 else [*cells, None]
    if group == "Columns to keep in any case":
        spec.setdefault("use", []).append(first)
    elif group == "Costs of mistakes":
        spec["costs"] = spec["costs"] | {first: spec["costs"].get(first, {}) | {second: float(*third)}}
    elif group == "Weight of each class":
        spec["class_weight"] = spec["class_weight"] | {first: float(second)}
    elif group == "Pairs of columns":
        spec["additive"]["pairs"] = [*spec["additive"]["pairs"], [first, second]]
    elif "monotone" in group:
        sign = {f"“{classes[1]}” gets likelier": 1, f"“{classes[0]}” gets likelier": -1}[second]
        _put(spec, f"{family}.monotone", spec.get(family, {}).get("monotone", {}) | {first: sign})
    else:
        spec.setdefault({"Reference levels": "reference", "Your notes": "metadata"}[group], {})[first] = (
            second
        )


def displayed_spec(shown, classes, dataset_ids):
    """`classes` are each column's, in order. `dataset_ids` are those that may be chosen."""
    texts = {each["label"]: each["shows"] for each in shown if not each["group"]}
    family, classes = _value("model", "", texts["Model"], None), classes[texts["Column to predict"]]
    spec, lines = {"validation": {}}, {}

    def path_of(label):
        return FIELDS[label.removesuffix(TRIED)].replace("*", family)

    for label, group, line, shows in (
        [it[key] for key in ("label", "group", "line", "shows")] for it in shown
    ):
        if line:
            lines.setdefault((group, line), []).append(shows)
        elif group and not shows:
            continue
        elif group == "Columns to leave out":
            spec.setdefault("ignore", []).append(label)
        elif group == "Kinds to try":
            families = spec.get("auto", {}).get("families", [])
            _put(spec, "auto.families", [*families, _value("model", "", label, family)])
        elif group and group.endswith(TRIED):
            value = "auto" if label == "Automatic" else _value(path_of(group), "", label, family)
            spec.setdefault("search", {}).setdefault(path_of(group), []).append(value)
        elif label.endswith(TRIED):
            values = [_value(path_of(label), "", each.strip(), family) for each in shows.split(",")]
            spec.setdefault("search", {})[path_of(label)] = values
        elif said := _SAYS.get(label if shows is True else shows):
            _put(spec, *said)
        elif label == "Class of interest":
            spec["positive"] = {str(each): each for each in classes}.get(shows.rpartition(" (")[0])
        elif label == "Dataset to judge on":
            _put(spec, "validation.dataset_id", next(id for id in dataset_ids if id.endswith(shows[-6:])))
        elif group == "Settings to vary" or label in _ONLY_LEAD_ON or label in _SAYS:
            continue
        elif (value := _value(path_of(label), label, shows, family)) is not None:
            _put(spec, path_of(label), value)
    for (group, _), cells in lines.items():
        if any(cells):
            _add_line(spec, group, cells, family, classes)
    return spec
