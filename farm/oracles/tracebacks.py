from farm.oracles.logs import PrintedException as Printed
from farm.oracles.logs import printed_tracebacks

__all__ = ["Printed", "printed_tracebacks"]
