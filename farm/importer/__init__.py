"""From a bug report to a scenario, by rules alone.

report -> posts -> blocks -> statements -> snippets -> reproducer -> script
                             logs and prose -> versions, symptom, device -> header
"""

from farm.importer.convert import Imported, NoReproducer, convert
from farm.importer.sources import read_report

__all__ = ["Imported", "NoReproducer", "convert", "read_report"]
