"""The text of an export's README: when an action takes effect, and what its fields hold."""

from gamerec_platform.outputs.card.export_fields import export_fields
from gamerec_platform.outputs.card.templating import markdown_environment
from gamerec_platform.outputs.export.options import ExportOptions


def describe_export(options: ExportOptions) -> str:
    template = markdown_environment().get_template("export.md")
    return template.render(options=options, fields=export_fields(options.streams))
