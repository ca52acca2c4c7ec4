"""An Arrow Flight server that filters a column by a mask, and its client.

Record batches of 1 MiB go both ways at once through DoExchange, so filtering overlaps the transfer.
The client starts from Arrow arrays, with the mask packed, and leaves the result in batches.
"""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from pyarrow import flight

from tests.bench.peer_server import peer_server

BATCH_ROWS = 2**18


class Filter(flight.FlightServerBase):
    def do_exchange(self, _context, _descriptor, reader, writer):
        schema = pa.schema([reader.schema.field("x")])
        writer.begin(schema)
        for batch, _ in reader:
            writer.write_batch(pa.record_batch([batch["x"].filter(batch["mask"])], schema))


@contextlib.contextmanager
def flight_select(x, mask):
    """Starts the server, and yields a function that has it select from x."""
    table = pa.table({"x": x, "mask": mask})
    with (
        peer_server(sys.executable, "-m", __name__) as address,
        flight.connect(f"grpc://{address}") as client,
        ThreadPoolExecutor(1) as receiver,
    ):

        def select():
            writer, reader = client.do_exchange(flight.FlightDescriptor.for_command("filter"))
            with writer:
                writer.begin(table.schema)
                kept = receiver.submit(reader.read_all)
                writer.write_table(table, BATCH_ROWS)
                writer.done_writing()
                return kept.result()["x"]

        yield select


if __name__ == "__main__":
    with Filter("grpc://127.0.0.1:0") as server:
        print(server.port, flush=True)
        sys.stdin.read()
