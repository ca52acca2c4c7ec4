"""A float reduction gives the same bits with any number of workers, and on either back end."""

import numpy as np

import tensift
from tests.arrays import assert_same
from tests.server_process import WITH_GPU


def answers(address, x):
    with tensift.Client(address) as client:
        t = client.put("t", x)
        flat = t.reshape(-1)
        return client.execute(
            *(t.sum(), t.sum(0), t.mean(1), t.T.std(1), (1 + flat * 1e-12).prod(), flat.cumsum()),
            *(t[t[:, 0] > 0, 1].mean(), t[t > 0].sum(), np.linalg.norm(t, axis=0)),
            np.bincount((flat > 0).astype(int), flat),
        ).outputs


def test_sums_do_not_depend_on_who_works_them_out(start_server):
    random = np.random.default_rng(0)
    x = random.standard_normal((200_003, 3)) * 10.0 ** random.integers(-6, 6, (200_003, 3))
    one, *others = (
        start_server("--in-memory", "--device", "cpu", "--workers", "1"),
        start_server("--in-memory", "--device", "cpu", "--workers", "5"),
        start_server("--in-memory", "--device", "cuda", programs=WITH_GPU),
    )
    for server, rows in zip(others, (len(x), 25_000), strict=True):
        pairs = zip(answers(server.address, x[:rows]), answers(one.address, x[:rows]), strict=True)
        for actual, expected in pairs:
            assert_same(actual, expected)
