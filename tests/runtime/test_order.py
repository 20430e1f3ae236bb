from collections import Counter

from distevo.study.design import read_design
from distevo.study.job import parse_job
from distevo.study.order import graphs_in_order

GENERATIONS = [1, 10, 100, 100_000]


def variants_in_order(n_workers):
    method = {"name": "edd", "population": 10, "vary": {"gen": GENERATIONS}}
    job = {"repeats": 1000, "data": [{"path": "sklearn:iris"}], "method": [method]}
    design = read_design(parse_job(job, []))
    for cell in design.cells.values():
        cell.is_stored[::2] = True
    graphs = list(graphs_in_order(list(design.cells.values()), n_workers))
    assert len({graph.key for graph in graphs}) == len(graphs) == 4 * 500
    return [graph.identity["runs/variant"] for graph in graphs]


def test_few_workers_get_the_longest_runs_first():
    assert variants_in_order(4) == [3] * 500 + [2] * 500 + [1] * 500 + [0] * 500


def test_many_workers_get_an_even_mix_in_which_the_longest_runs_end_early():
    variants = variants_in_order(100)
    early, late = Counter(variants[:500]), Counter(variants[-500:])
    assert min(early[variant] for variant in range(4)) >= 100
    assert late.keys() == {0, 1, 2}


def test_runs_that_outlast_the_rest_of_the_study_all_go_first():
    assert variants_in_order(1000)[:500] == [3] * 500
