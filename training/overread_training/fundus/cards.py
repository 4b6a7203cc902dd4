"""The model cards."""

from overread.core.inference.manifest import Manifest
from overread_training.fundus.verdict import MIN_SENSITIVITY

DATA = "Real photographs of public collections; see the model card."

_CREDITS = """\
## Data and terms

| Set | Made and labelled by | Terms |
|---|---|---|
| HYGD 1.0.0 | Abramovich, Pizem, Fhima, Berkowitz, Gofrit, Van Eijgen, Blumenthal and Behar; \
doi:10.13026/z0ak-km33, on PhysioNet (Goldberger et al., Circulation 101:e215, 2000) | ODC-By 1.0 |
| ACRIMA | Diaz-Pinto, Morales, Naranjo, Köhler, Mossi and Navea; doi:10.1186/s12938-019-0649-y \
| CC BY 4.0 |
| HRF | Budai, Bock, Maier, Hornegger and Michelson; doi:10.1155/2013/154860 | CC BY 4.0 |
| Drishti-GS | Sivaswamy, Krishnadas, Joshi, Jain and Syed Tabish; doi:10.1109/ISBI.2014.6867807 \
| Free to use with citation; no standard licence |
| PAPILA | Kovalyk, Morales-Sánchez, Verdú-Monedero, Sellés-Navarro, Palazón-Cabanes and \
Sancho-Gómez; doi:10.1038/s41597-022-01388-1 | GPL 3.0 or later |

The terms were read from copies and catalogues, not from the makers' own pages. The labels of
Drishti-GS and PAPILA come by way of Riley Kiefer's SMDG-19 table. No weight or threshold was fitted
to REFUGE. `docs/validation/fundus.md` has the figures, and the command that retrains this.
"""
_SHARED_CREDITS = "The data and its terms are in the card of `fundus-grader`.\n"

OUTLINER = f"""\
# fundus-outliner

Finds the optic disc in a colour fundus photograph, outlines it and its cup, and says whether the
picture shows a retina at all. It is three stages of ConvNeXt-Atto (`timm/convnext_atto.d2_in1k`,
Apache 2.0) under a small decoder, with 8-bit weights.

It first learns from the 121 photographs of Drishti-GS and PAPILA that experts outlined, and then
also from its own, model-labelled outlines of the other sets. Atrophy, flare, hidden discs and the
pictures that show no retina are simulated: it has seen no real photograph of an outer eye.

{_SHARED_CREDITS}"""

GRADER = f"""\
# fundus-grader

Scores a close-up two disc diameters wide for glaucoma. It averages two fine-tunings of
ConvNeXt-Atto (`timm/convnext_atto.d2_in1k`, Apache 2.0), with 8-bit weights. One sees the whole
close-up and one its middle. Each is the mean of five runs that left one set out, trained briefly
on all. Only site models use its scores: the default verdict gives them no weight.

Each batch holds as many glaucomatous as normal eyes of each set, so the camera says nothing about
the label. Normal eyes are blurred more often than glaucomatous ones, so sharpness says little.

{_CREDITS}"""


GREY_GRADER = """\
# fundus-grey-grader

Scores a grey close-up 1.6 disc diameters wide for glaucoma. It is a fine-tuning of ConvNeXt-Atto
(`timm/convnext_atto.d2_in1k`, Apache 2.0) with 8-bit weights: the mean of three runs that left
sets out, trained briefly on all. It gives no verdict itself; `glaucoma-network` does.

Three quarters of what it learns are the scores of a teacher, which is ConvNeXt-Tiny
(`timm/convnext_tiny.fb_in22k`, Apache 2.0) fine-tuned on the labels. The rest is the labels.
Each batch holds as many glaucomatous as normal eyes of each set. Each close-up is also hidden where
one of the other class would be, so the field's edge and the crop say nothing about the label.

Both learn from the sets in the card of `fundus-grader`, and from two more.

| Set | Made and labelled by | Terms | Use |
|---|---|---|---|
| Kim's Eye Hospital | U. Kim, doi:10.7910/DVN/1YRRAC; Ahn, Kim, Ahn, Cho, Lee and Kim, PLOS ONE \
13:e0207982, 2018 | CC0 1.0 | Both classes, in grey, cropped again by the disc's size |
| GRAPE | Huang, Kong, Shen, Ouyang, Li, Jin and colleagues; doi:10.1038/s41597-023-02424-4 \
| CC0 1.0; the article CC BY 4.0 | Each visit must get the teacher's mean score for that eye. Its \
labels are not used, as it has no normal eye |

The terms were read from copies and catalogues, not from the makers' own pages.
"""
_BOTH_CREDITS = (
    "The data and its terms are in the cards of `fundus-grader` and `fundus-grey-grader`.\n"
)


def field(manifest: Manifest) -> str:
    limits = manifest.parameters
    return f"""\
# {manifest.name}

Maps a whole field: dark spots, bright spots and large changes, a swollen disc, the true disc, the
eye's side, and whether it is a retina at all. It is a small convolutional network, trained from
nothing.

It learns from real colour photographs of eyes that are labelled with no disease but glaucoma.
**Every lesion and swelling that it has seen was simulated**, painted on those eyes, and so were the
pictures that show no retina. Discs are model-labelled where no expert outlined them, and sides
where a set states none.

`retina-anomaly` flags {limits["blood_discs"]} disc areas of dark spots, {limits["spots_discs"]} \
of bright spots or {limits["patches_discs"]} of large changes.
Each limit is set on {manifest.validation["held_out_eyes"]} real eyes of held-out patients.

{_BOTH_CREDITS}"""


def gradability(manifest: Manifest) -> str:
    figures = manifest.validation
    return f"""\
# {manifest.name}

The chance that a photograph's faults have moved its glaucoma score: a logistic model on exposure,
contrast, sharpness and the outliner's doubts.

It is fitted to {figures["copies"]} copies of real photographs with simulated blur, haze and wrong
exposure, in {figures["moved"]} of which the score moved.
Its AUC on held-out patients is {figures["auc"]}.

{_SHARED_CREDITS}"""


def network(manifest: Manifest) -> str:
    rows = "".join(
        f"| {name} | {row['eyes']} | {row['auc']} | {row['sensitivity']} | {row['specificity']} |\n"
        for name, row in manifest.validation["left_out"].items()
    )
    people = "".join(
        f"| {name} | {label} | {row['people']} | {row['referred']} | {row['second_photograph']} |\n"
        for name, groups in manifest.validation["people"].items()
        for label, row in groups.items()
    )
    repeats = manifest.validation["repeats"]
    means = " | ".join(
        f"{manifest.validation[f'mean_{name}']:.3f}"
        for name in ("auc", "sensitivity", "specificity")
    )
    return f"""\
# {manifest.name}

The default glaucoma verdict: a logistic model on the grey grader's logit and the vertical and
horizontal cup-to-disc ratios. Its probability assumes that glaucoma is as common as health, so it
ranks eyes and overstates the risk in screening.

The threshold, {manifest.threshold}, is the highest at which the score's mean sensitivity is at
least {MIN_SENSITIVITY:.0%} over the five sets, each scored by a grader that had not seen it.

## Leaving one set out

For each row the grader, its teacher, this model and its threshold were fitted on other sets; the
three small ones were left out of the networks together. The outliner has seen every set's
photographs without their diagnoses, and Drishti-GS's outlines, which flatters that row. The design
was chosen on these sets and on half of ODIR. Every eye whose disc was found counts, gradable or
not, and no camera is calibrated. Intervals are 95%, from resampling patients.

| Set | Eyes | AUC | Sensitivity | Specificity |
|---|---|---|---|---|
{rows}| Mean | | {means} |

For people with both eyes photographed, by the score and the cup's size in each eye's first
photograph:

| Set | Label | People | Referred | Asked for a second photograph |
|---|---|---|---|---|
{people}
Photographs of one eye have a standard deviation of {repeats["spread"]} logits, from \
{repeats["pairs"]} pairs.

{_BOTH_CREDITS}"""


def sparse_pca(manifest: Manifest) -> str:
    aucs = ", ".join(f"{name} {auc}" for name, auc in manifest.validation["left_out_auc"].items())
    return f"""\
# {manifest.name}

The one-class method of Zhou et al. 2021 (doi:10.1155/2021/5978495): Hotelling's T² on sparse
principal components of 73 features, fitted to {manifest.validation["normal_eyes"]} normal eyes,
with the F limit at 5%. It is used only where `Fundus.Method` is `sparse-pca`.

It carries over poorly to another camera, so train a site model before using it. Its AUC on each
set when fitted on the others: {aucs}.

{_SHARED_CREDITS}"""


def site(manifest: Manifest) -> str:
    rows = "".join(
        f"| {name.replace('_', ' ')} | {value} |\n"
        for name, value in manifest.validation.items()
        if name != "scores"
    )
    return f"""\
# {manifest.name}

Fitted on {manifest.data} It serves that camera alone, with the threshold {manifest.threshold:.3g}.
The rates are of the score, on patients held out in five folds; the rules on the cup add to them.

| Figure | Value |
|---|---|
{rows}"""
