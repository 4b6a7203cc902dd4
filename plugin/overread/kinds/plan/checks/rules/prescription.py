"""Rules on the dose and the MU of one fraction group."""

import math

from overread.core.checklist import Flagged, NotApplicable, NotChecked, Passed
from overread.core.report import Finding
from overread.core.settings.plan import Limits, Range
from overread.core.words import counted
from overread.kinds.plan.checks.rules.evidence import (
    BY_OTHER_MEANS,
    RESEND_COMPLETE,
    GroupEvidence,
    group_rule,
    judged,
    without_beams,
    without_delivery,
)
from overread.kinds.plan.checks.rules.finding import found
from overread.kinds.plan.read.summary import STEREOTACTIC_FRACTIONS
from overread.kinds.plan.record import UNSHAPED, BeamSummary, Delivery, GroupSummary, Technique

_ALPHA_BETA_GY = 10
_EXTENDED_SSD_MM = 200
"""Beyond the isocentre."""
_SMALL_FIELD_CM2 = 4
_LARGEST_CONE_CM2 = 30
_JAWS_AROUND_A_CONE_CM2 = 50

_DOSES = "Total dose, dose/fractionation, number of fractions"
_RESEND_PRESCRIBED = "export the plan with its prescription"
_NO_DOSE = NotChecked("The plan states no dose.", _RESEND_PRESCRIBED)


def _for_no_patient(evidence: GroupEvidence) -> str | None:
    return (
        "It is a verification plan." if evidence.plan.verification else without_delivery(evidence)
    )


def _without_patient_beams(evidence: GroupEvidence) -> str | None:
    return _for_no_patient(evidence) or without_beams(evidence)


@group_rule("fractions", "Number of fractions", _DOSES, _for_no_patient)
def fractions(evidence: GroupEvidence) -> Passed | Flagged | NotChecked:
    count = evidence.group.fractions
    if count is None:
        return NotChecked("The plan states no number of fractions.", _RESEND_PRESCRIBED)
    message = f"The plan has {counted(count, 'fraction')}"
    findings = [found("fractions", message, "n_fractions", count)] if count < 1 else []
    return judged(findings, f"{message}.", count, "at least 1")


@group_rule("dose-per-fraction", "Dose a fraction", _DOSES, _for_no_patient)
def dose_per_fraction(evidence: GroupEvidence) -> Passed | Flagged | NotChecked | NotApplicable:
    group, limits, field = evidence.group, evidence.limits, "dose_per_fraction_gy"
    dose, count, (low, high) = (
        group.dose_per_fraction_gy,
        group.fractions or 1,
        limits.dose_per_fraction_gy,
    )
    if dose is None:
        return _NO_DOSE
    if count == 1 and not group.high_dose_rate:
        if group.technique is Technique.BRACHYTHERAPY:
            return NotApplicable("A permanent implant gives its whole dose over months.")
        high = limits.single_fraction_gy
    prescribed, limit = group.prescribed_gy_a_fraction is not None, f"{low:g} to {high:g} Gy"
    eqd2 = count * dose * (dose + _ALPHA_BETA_GY) / (2 + _ALPHA_BETA_GY)
    # Without a prescription this is the dose at some point, which may be a cold one.
    if dose > high or (dose < low and prescribed):
        message = f"The dose is {dose:.3g} Gy a fraction, outside {limit}"
        return Flagged([found("dose-per-fraction", message, field, dose, usual=(low, high))], limit)
    if count > 1 and eqd2 > limits.course_eqd2_gy:
        message = f"{count} fractions of {dose:.3g} Gy equal {eqd2:.0f} Gy in 2 Gy fractions,"
        message += f" over the limit of {limits.course_eqd2_gy:g} Gy"
        limit = f"an EQD2 of {limits.course_eqd2_gy:g} Gy"
        return Flagged([found("dose-per-fraction", message, field, dose)], limit)
    if count == 2 and count * dose > limits.two_fractions_gy:
        limit = f"{limits.two_fractions_gy:g} Gy in two fractions"
        message = f"2 fractions of {dose:.3g} Gy are over the limit of {limit}."
        message += f" Were {dose:.0f} fractions of 2 Gy meant?"
        return Flagged([found("dose-per-fraction", message, field, dose)], limit)
    long_course = count > STEREOTACTIC_FRACTIONS and group.technique is not Technique.BRACHYTHERAPY
    if long_course and count * dose > limits.long_course_gy:
        message = f"{count} fractions of {dose:.3g} Gy add up to {count * dose:.0f} Gy, over the"
        message += f" limit of {limits.long_course_gy:g} Gy. Is the number of fractions right?"
        limit = f"{limits.long_course_gy:g} Gy in all"
        return Flagged([found("dose-per-fraction", message, field, dose)], limit)
    if not prescribed:
        message = f"The plan states no prescription, only {dose:.3g} Gy a fraction at a point."
        return NotChecked(message, _RESEND_PRESCRIBED)
    return Passed(f"{dose:.3g} Gy a fraction, within {low:g} to {high:g}.", dose, limit)


@group_rule("dose-for-field", "Dose for the field's size", _DOSES, _without_patient_beams)
def dose_for_field(evidence: GroupEvidence) -> Passed | Flagged | NotChecked:
    """Only a small volume survives a very high dose at once."""
    dose, limits = evidence.group.dose_per_fraction_gy, evidence.limits
    if dose is None:
        return _NO_DOSE
    ablative_gy = min(gy for gy, _ in (*limits.mean_aperture_cm2, *limits.field_area_cm2))
    if dose <= ablative_gy:
        message = f"{dose:.3g} Gy a fraction may be given to a field of any size."
        return Passed(message, dose, f"up to {ablative_gy:g} Gy")
    verdicts = [_dose_through(beam, dose, limits) for beam in evidence.beams]
    # The largest field stands for the plan, whose fault is its dose and not each of its beams.
    return min(verdicts, key=lambda one: (one[1].outcome.rank, -one[0]))[1]


def _dose_through(
    beam: BeamSummary, dose: float, limits: Limits
) -> tuple[float, Passed | Flagged | NotChecked]:
    """The area of a beam's field, and the verdict on it."""
    most, most_mean = (
        min((cm2 for gy, cm2 in steps if dose > gy), default=math.inf)
        for steps in (limits.field_area_cm2, limits.mean_aperture_cm2)
    )
    area = beam.metrics.get("uaa", _LARGEST_CONE_CM2 if beam.cone else None)
    if beam.cone_mm:
        area = math.pi * (beam.cone_mm / 20) ** 2
    unknown = NotChecked(
        f"{dose:.3g} Gy a fraction needs a small field, and the plan does not give the size of"
        f" beam {beam.number}.",
        "check its field size by other means",
    )

    def flagged(fault: str, limit_cm2: float) -> Flagged:
        limit = f"at most {limit_cm2:g} cm²"
        message = (
            f"The plan gives {dose:.3g} Gy in one fraction {fault}; such a dose goes to {limit}."
        )
        message += " Is the number of fractions right?"
        field = "dose_per_fraction_gy"
        return Flagged(
            [Finding(code="dose-for-field", message=message, field=field, value=dose)], limit
        )

    if area is None:
        # Only photons through a cone or fine leaves make a field for functional radiosurgery.
        hopeless = beam.technique in UNSHAPED and most < _LARGEST_CONE_CM2
        return 0, flagged(f"by {beam.technique} beams", most) if hopeless else unknown
    if area > most:
        # Some systems write a cone as a block, and the jaws stand clear of it.
        hidden = (beam.cone and not beam.cone_mm) or (
            beam.blocked and area <= _JAWS_AROUND_A_CONE_CM2
        )
        return area, unknown if hidden else flagged(f"to a field of {area:.0f} cm²", most)
    if (mean := beam.metrics.get("pa", area)) > most_mean:
        grid = beam.blocked or beam.compensator  # May split it into pencils.
        return area, unknown if grid else flagged(f"through {mean:.0f} cm² at once", most_mean)
    message = f"{dose:.3g} Gy a fraction goes to fields of up to {area:.3g} cm²."
    limit = (
        f"at most {most:g} cm²" if most < math.inf else f"at most {most_mean:g} cm² open at once"
    )
    return area, Passed(message, round(area, 2), limit)


@group_rule("beam-dose", "Beam doses add up", "Reference points", _without_patient_beams)
def beam_dose(evidence: GroupEvidence) -> Passed | Flagged | NotChecked:
    group, limits, beams = evidence.group, evidence.limits, evidence.beams
    if not (group.prescription and group.fractions and group.fractions > 0):
        message = "The plan states no prescription to hold its beam doses against."
        return NotChecked(message, _RESEND_PRESCRIBED)
    without = next((beam for beam in beams if beam.dose_gy is None), None)
    to_target = all(beam.target_dose_gy is not None for beam in beams)
    a_fraction = max(group.summed_doses_gy, default=0)
    if to_target:
        a_fraction = sum(beam.target_dose_gy or 0 for beam in beams)
    total, prescribed = a_fraction * group.fractions, group.prescription.dose_gy
    message = f"The beam doses add up to {group.fractions} × {a_fraction:.3g} = {total:.4g} Gy,"
    message += f" against a prescription of {prescribed:.4g} Gy"
    ratio, limit = total / prescribed, f"within {limits.beam_dose_tolerance:.0%}"
    hottest = (
        limits.stereotactic_dose_ratio if evidence.plan.stereotactic else limits.point_dose_ratio
    )
    apart = abs(ratio - 1) > limits.beam_dose_tolerance
    if apart and total and (to_target or ratio > hottest):
        limit = limit if to_target else f"at most {hottest:g} times the prescription"
        return Flagged([found("beam-dose", message, "dose_per_fraction_gy", total)], limit)
    if without or not total:
        message = f"{without.title} states no dose." if without else "The beams state no dose."
        return NotChecked(message, "export the plan with its beam doses")
    if apart:
        message += "; they may be for a point that is not at the prescribed dose"
        advice = found("beam-dose", message, "dose_per_fraction_gy", total, advice=True)
        limit = f"at most {hottest:g} times the prescription"
        return Passed(advice.message, advice.value, limit, [advice])
    return Passed(f"{message}.", round(total, 3), limit)


@group_rule("mu-per-cgy", "Metersets fit the dose", "MU", without_delivery)
def mu_per_cgy(evidence: GroupEvidence) -> Passed | Flagged | NotChecked | NotApplicable:
    group, dose = evidence.group, evidence.group.dose_per_fraction_gy
    bounds = _mu_bounds(group, evidence.limits)
    if bounds is None or any(beam.unit != "MU" for beam in group.beams):
        sort = "beams in minutes" if bounds else f"{group.technique} plans"
        message = f"Its metersets were not checked: for {sort} they follow from the machine's or"
        return NotChecked(f"{message} the source's own output.", BY_OTHER_MEANS)
    if why := _for_no_patient(evidence):
        return NotApplicable(why)
    if dose is None:
        return _NO_DOSE
    if group.total_mu is None:
        return NotChecked("The plan's metersets do not add up to a total.", RESEND_COMPLETE)
    ratio, limit = group.total_mu / (dose * 100), "{:g} to {:g} MU per cGy".format(*bounds)
    of = "" if group.prescribed_gy_a_fraction else " at a point"
    message = (
        f"The plan has {group.total_mu:.0f} MU for {dose:.3g} Gy{of}, or {ratio:.3g} MU per cGy;"
    )
    message += f" {group.technique} plans have {bounds[0]:g} to {bounds[1]:g}"
    if bounds[0] <= ratio <= bounds[1]:
        return Passed(f"{message}.", round(ratio, 3), limit)
    # The dose at a point may be far under the target's.
    at_a_cold_point = dose < evidence.limits.dose_per_fraction_gy[0]
    uncertain = not group.prescription and (ratio < 2 * bounds[1] or at_a_cold_point)
    explained = ratio > bounds[1] and (uncertain or _needs_more_mu(group))
    finding = found("mu-per-cgy", message, "mu_per_cgy", ratio, usual=bounds, advice=explained)
    if explained:
        message = f"{ratio:.3g} MU per cGy is high, which its geometry or dose point may explain."
        return NotChecked(message, BY_OTHER_MEANS, [finding])
    return Flagged([finding], limit)


def _mu_bounds(group: GroupSummary, limits: Limits) -> Range | None:
    if group.modulated:
        return limits.modulated_mu_per_cgy
    bounds = {
        Technique.CONFORMAL: limits.conformal_mu_per_cgy,
        Technique.CONFORMAL_ARC: limits.conformal_mu_per_cgy,
        Technique.ELECTRON: limits.electron_mu_per_cgy,
    }.get(group.technique)
    attenuated = any(b.compensator or b.wedge in ("STANDARD", "MOTORIZED") for b in group.beams)
    return limits.wedged_mu_per_cgy if bounds and attenuated else bounds


def _needs_more_mu(group: GroupSummary) -> bool:
    """For the same dose, by an amount that the plan does not give."""
    beams = group.beams
    return (
        any(b.total_body or b.fills_by_shots or b.extension_mm > _EXTENDED_SSD_MM for b in beams)
        or any(b.technique is Delivery.ELECTRON and b.rotation_deg for b in beams)
        or len(group.summed_doses_gy) > 1
        or len({b.isocentre for b in beams if b.technique is not Delivery.ELECTRON}) > 1
        or group.metrics.get("uaa", _SMALL_FIELD_CM2) < _SMALL_FIELD_CM2
    )


RULES = (fractions, dose_per_fraction, dose_for_field, beam_dose, mu_per_cgy)
