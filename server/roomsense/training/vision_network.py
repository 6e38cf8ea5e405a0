"""The sparse U-Net with image features, and the small head that makes them from the encoder's."""

import torch
from torch import Tensor, nn

from roomsense.segmenters.vision.patches import IMAGE_FEATURES
from roomsense.training.network import WIDTHS, SparseUNet, Tables

LINK_TO_LOGITS = "links.4"  # This weight has a column for each class.
_WIDTH, _INNER = 160, 96


class ImageHead(nn.Module):
    def __init__(self, token_width: int) -> None:
        super().__init__()
        self.embed, self.drop = nn.Linear(token_width, _WIDTH), nn.Dropout(0.15)
        self.body = nn.Sequential(
            nn.Conv2d(_WIDTH, _INNER, 3, padding=1), nn.GELU(), nn.Conv2d(_INNER, _WIDTH, 1)
        )
        self.norm, self.out = nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, IMAGE_FEATURES)

    def forward(self, tokens: Tensor) -> Tensor:
        """From rows x columns x the encoder's features to one row a patch."""
        if self.training:  # A feature is dropped from all patches, or neighbours would reveal it.
            tokens = tokens * nn.functional.dropout(torch.ones(tokens.shape[-1]), 0.3)
        grid = nn.functional.gelu(self.embed(tokens / 16))
        grid = grid + self.body(self.drop(grid).permute(2, 0, 1)[None])[0].permute(1, 2, 0)
        return self.out(self.drop(self.norm(grid))).flatten(0, 1)


class VisionUNet(nn.Module):
    """The image joins at the stem, two coarse levels, the head and the logits.

    Every link starts at zero, so training starts from the sparse network's own answers.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.sparse = SparseUNet(classes)
        widths = WIDTHS[0], WIDTHS[2], WIDTHS[3], self.sparse.classify.in_features, classes
        self.links = nn.ParameterList(torch.zeros(IMAGE_FEATURES, width) for width in widths)

    def forward(self, inputs: Tables, wanted: Tensor | None = None) -> Tensor:
        image, sparse = inputs["image"], self.sparse
        to_stem, to_second, to_third, to_head, to_logits = self.links
        extra = {
            2: image.index_select(0, inputs["delegates2"]) @ to_second,
            3: image.index_select(0, inputs["delegates3"]) @ to_third,
        }
        rows = sparse.body(
            (sparse.stem(inputs["features"]) + image @ to_stem).relu(), inputs, extra
        )
        if wanted is not None:
            rows, image = rows.index_select(0, wanted), image.index_select(0, wanted)
        return sparse.classify((sparse.head(rows) + image @ to_head).relu()) + image @ to_logits
