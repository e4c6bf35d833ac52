"""What the export command prints."""

from pathlib import Path

from codegen.c_text import comment as one_line
from codegen.chips.target import Cost
from codegen.export import Export


def export_summary(result: Export, directory: Path) -> str:
    manifest = result.manifest
    rows = [
        ("Wrote", f"{', '.join(result.files)} in {directory}"),
        ("Hash", manifest["hash"]),
        (
            "Formats",
            "{input_type} in, {output_type} out, {word_bits}-bit words, "
            "{accumulator_bits}-bit sums".format(**manifest),
        ),
        *(("Error", line) for line in _errors(result)),
        ("Checked", f"{result.vectors_checked:,} vectors, bit for bit, on this computer"),
    ]
    if mcu := manifest["mcu"]:
        if not result.sources.has_kernel:
            rows.append(("Kernel", f"none on {mcu} holds sums this wide; it runs the portable C"))
        if result.cost:
            rows.append(("Checked", f"the same vectors on {mcu}, in an emulator"))
            rows += _cost(result.cost)
        else:
            rows.append(("Kernel", f"not run on {mcu}, and no cost measured: {result.not_run}"))
    return "\n".join(f"{label:<8} {text}" for label, text in rows)


def _errors(result: Export) -> list[str]:
    manifest = result.manifest
    if "actions" in manifest:
        return [
            "the same action wherever the best score leads by more than {margin_bound:g}, proven "
            "(worst found {margin_found:g})".format(**manifest)
        ]
    lines = []
    for output in manifest["outputs"]:
        unit = f" {output['unit']}" if output["unit"] else ""
        line = f"{output['name']}: at most {output['error_bound']:g}{unit}, proven"
        line += f" (worst found {output['error_found']:g})"
        if "update_error_bound" in output:
            line += f"; {output['update_error_bound']:g}{unit} from sensor counts"
        lines.append(one_line(line))
    return lines


def _cost(cost: Cost) -> list[tuple[str, str]]:
    work = f"{cost.step:,} {cost.unit} a step"
    if cost.update is not None:
        work += f"; {cost.update:,} an update, with its step"
    memory = f"flash {cost.flash:,} B, RAM {cost.ram:,} B, stack {cost.stack:,} B"
    if cost.chip == "atmega2560":
        memory += "; too large for an Uno, so built for an ATmega2560"
    return [("Cost", work), ("Memory", memory)]
