"""Train a model on labelled data."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from roomsense.cli.options import add_data, add_labels, number
from roomsense.segmenters.vision.encoder_specs import ENCODERS
from roomsense.support.errors import InputError, RoomsenseError


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    gsip = kinds.add_parser("gsip", help="GSIP features and XGBoost; the defaults are the paper's")
    sparse = kinds.add_parser("sparse", help="the sparse U-Net; needs the `train` extra")
    vision = kinds.add_parser(
        "vision", help="the same with image features; needs frames with images"
    )
    for kind in gsip, sparse, vision:
        add_data(kind, "train")
        kind.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
        kind.add_argument("--force", action="store_true", help="replace the model in FOLDER")
        kind.add_argument("--seed", type=number(int, 0), default=0)

    add_labels(gsip)
    gsip.add_argument("--rounds", type=number(int, 1), default=128, help="default: 128")
    gsip.add_argument(
        "--cell", type=number(float, 0.005, 0.5), default=0.04, help="default: 0.04 m"
    )
    gsip.add_argument("--bits", type=int, choices=(16, 32), default=32, help="of each feature")
    gsip.add_argument(
        "--rows", type=number(int, 1), default=300_000, help="most points to learn from"
    )
    gsip.add_argument(
        "--attributes",
        choices=("paper", "phone"),
        default="paper",
        help="phone: for single frames, with or without colour, at any cell size",
    )

    for kind, epochs, init in (sparse, 120, None), (vision, 48, "sparse"):
        kind.add_argument(
            "--epochs", type=number(float, 0), help=f"default: {epochs}, or 1,000 steps if more"
        )
        kind.add_argument(
            "--init", metavar="MODEL", default=init, help="start from a shipped model or a folder"
        )
        kind.add_argument(
            "--rate", type=number(float, 0, 1), default=0.004, help="of learning (0.004)"
        )
        kind.add_argument(
            "--generated",
            type=number(float, 0, 1),
            default=0.22,
            help="views of generated rooms for each NYUv2 frame (0.22)",
        )
        kind.add_argument(
            "--furniture",
            type=Path,
            nargs="?",
            const=Path("/usr/share/sweethome3d/furniture"),
            metavar="DIR",
            help="furnish the generated rooms from Debian's sweethome3d-furniture",
        )
        kind.add_argument(
            "--boxes", type=number(float, 0, 1), default=0,
            help="further views for each frame, of rooms whose furniture is boxes (0)",
        )  # fmt: skip
        kind.add_argument(
            "--redrawn", type=number(float, 0, 1), default=0,
            help="views of NYUv2's frames from other places, for each frame (0)",
        )  # fmt: skip
        kind.add_argument(
            "--teacher", metavar="MODEL",
            help="also learn what this model says of each image, where it has no label too",
        )  # fmt: skip
        kind.add_argument(
            "--calibrate", metavar="SPLIT", help="fit the confidence on this held-out split"
        )
        kind.add_argument(
            "--features", type=Path, metavar="FOLDER",
            help="keep the encoded images and the teacher's answers here, for later runs",
        )  # fmt: skip
    vision.add_argument(
        "--encoder", choices=ENCODERS, default="small",
        help="the DINOv2 to build on (small); base needs `roomsense pull vision-large`",
    )  # fmt: skip


def run(args: Namespace) -> None:
    from roomsense.formats.datasets import open_dataset
    from roomsense.segmenters.manifest import MANIFEST

    if (args.output / MANIFEST).exists() and not args.force:
        raise InputError(f"{args.output} already holds a model: pass --force to replace it")
    data = open_dataset(args.data, args.split, "train")
    if len(data.classes) < 2:
        raise InputError(f"{args.data} has one class; training needs two or more")
    args.output.mkdir(parents=True, exist_ok=True)
    if args.kind == "gsip":
        from roomsense.training.gsip import GsipSettings, train_gsip

        settings = GsipSettings(
            args.rounds, args.attributes, args.cell, args.bits, args.rows, args.seed
        )
        train_gsip(data, args.output, args.labels, settings)
    else:
        try:
            from roomsense.training.loop import Run
            from roomsense.training.sparse import train_sparse
            from roomsense.training.stream import Mix
            from roomsense.training.vision import train_vision
        except ModuleNotFoundError as error:
            raise RoomsenseError(
                f'{error}: install the train extra, pip install ".[train]"'
            ) from error
        training = Run(
            data,
            args.output,
            args.epochs,
            args.init,
            args.seed,
            args.rate,
            Mix(args.generated, args.redrawn, args.furniture, args.boxes),
            args.teacher,
            open_dataset(args.data, args.calibrate, "test") if args.calibrate else None,
            args.features,
        )
        if args.kind == "sparse":
            train_sparse(training)
        else:
            train_vision(training, ENCODERS[args.encoder])
    print(f"Wrote {args.output}. Use it with --model {args.output}")
