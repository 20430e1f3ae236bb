import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, train_test_split

import distevo
from distevo.errors import InputError
from distevo.study.design import read_design
from distevo.study.job import read_job
from distevo.training.splits import Split, Splitting
from tests.making import classification, regression

DATA = '[[data]]\npath = "d.csv"\n'
METHOD = '[[method]]\nname = "ea"\n'
TINY = METHOD + "population = 10\ngen = 2\n"


@pytest.fixture
def job(tmp_path):
    rows = [f"{n % 7},{n * n % 11},g{n % 10},{'ab'[n % 2]}" for n in range(60)]
    (tmp_path / "d.csv").write_text("\n".join(["x,z,site,class", *rows]))

    def write(text, **encoding):
        (tmp_path / "job.toml").write_text(text, **encoding)
        return tmp_path / "job.toml"

    return write


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeat = 3\n" + DATA + METHOD, "unknown key `repeat`. Did you mean `repeats`"),
        (DATA + METHOD + "neurons = 3", r"\[\[method\]\] number 1: unknown key `neurons`"),
        (DATA + "traget = 'x'\n" + METHOD, r"\[\[data\]\] number 1: .* Did you mean `target`"),
        (DATA + METHOD + "seed = 3", "`seed` belongs above the first table"),
        (DATA + '[[method]]\nname = "TSEA"', "Did you mean `tsea`"),
        (DATA + "[[method]]\nneu = 3", "`name` is missing"),
        ("[[data]]\ntarget = 'x'\n" + METHOD, "`path` is missing"),
        (DATA + METHOD + "neu = 0", "`neu` is 0. It should be greater than or equal to 1"),
        (DATA + METHOD + "gen = '5'", "`gen` is '5'. It should be a valid integer"),
        (DATA + METHOD + "alpha2 = nan", "`alpha2` is nan"),
        (DATA + METHOD + "unit = 'tanh'", "'product' or 'sigmoid'"),
        (DATA + METHOD + "loss = 'rmse'", "`loss` is 'rmse'. Choose from .*mse"),
        (DATA + METHOD + "loss = 'absent:f'", "Put absent.py beside the job"),
        (DATA + METHOD + "vary = { nue = [1] }", "`vary`: unknown key `nue`"),
        (DATA + METHOD + "vary = { neu = [] }", "gives 0 variants"),
        (DATA + METHOD + "vary = { neu = [2, -1] }", "`vary`: `neu` is -1"),
        (DATA + METHOD + "vary = { loss = ['mse', 'mae'] }", "must agree in `loss`"),
        (DATA + METHOD + "loss = 'directional'\nrefine = 5", "`refine` follows a gradient"),
        (DATA + "islands = 2\n" + METHOD, "no method of this job has the setting `islands`"),
        (DATA + "gen = 0\n" + METHOD, r"\[\[data\]\] number 1: `gen` is 0"),
        ("test_size = 1.5\n" + DATA + METHOD, "`test_size` is 1.5"),
        ("[data]\npath = 'd.csv'\n" + METHOD, "in double brackets"),
        (DATA, r"at least one \[\[method\]\]"),
        (DATA + DATA + METHOD, "two data sets are called 'd'"),
        ('[[data]]\npath = "e.csv"\n' + METHOD, "no such file in .* --data-dir"),
        (DATA + METHOD + "neu = ", "Invalid value"),
        ("repeats = 1_000_000_000\n" + DATA + METHOD, "over the limit of 1,000,000"),
        (DATA + METHOD + "population = 1_000_000_000", "less than or equal to 1000000"),
    ],
)
def test_a_bad_job_names_the_file_the_key_and_the_remedy(job, text, message):
    with pytest.raises(InputError, match=rf"job\.toml: .*{message}"):
        read_job(job(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("test_size = 60\n" + DATA + METHOD, "Change `test_size`"),
        ("split = 'kfold'\nfolds = 61\n" + DATA + METHOD, "Change `folds`"),
        ("split = 'kfold'\n" + DATA + "test = 'd.csv'\n" + METHOD, "has a test file"),
        (DATA + METHOD + "population = 1000000\nneu = 1000", "Lower `population` or `neu`"),
        (DATA + METHOD + "loss = 'mae'", "has classes"),
    ],
)
def test_what_would_fail_every_task_is_refused_before_any(job, text, message):
    with pytest.raises(InputError, match=rf"d\.csv: .*{message}"):
        read_design(read_job(job(text)))


def test_a_job_saved_by_notepad_reads_the_same(job):
    clean = read_job(job(DATA + TINY))
    assert read_job(job((DATA + TINY).replace("\n", "\r\n"), encoding="utf-8-sig")) == clean


def test_labels_overrides_globs_and_the_data_folder(job, tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("p[1].csv", "q.csv.gz"):
        (tmp_path / "more" / name).touch()
    text = DATA + "neu = 7\n[[data]]\npath = '*.csv.gz'\n[[data]]\npath = 'p[1].csv'\n"
    text += 2 * TINY + "[[method]]\nname = 'edd'\nunit = 'sigmoid'\n"
    text += "[[method]]\nname = 'tseafs'\nfilter = ['cfs', 'fcbf']\n"
    sources = read_job(job(text), tmp_path / "more").sources
    assert list(sources) == ["d", "q", "p[1]"]
    assert list(sources["d"].methods) == ["ea", "ea-2", "eddsig", "tseafs-cfs", "tseafs-fcbf"]
    assert {v.neu for v in sources["d"].methods["eddsig"].values()} == {7, 8}
    assert {v.neu for v in sources["q"].methods["eddsig"].values()} == {4, 5}


def test_a_users_loss_beside_the_job_is_used_and_an_edit_to_it_is_noticed(job, tmp_path):
    path, output = job(DATA + TINY + "loss = 'mine:loss'"), tmp_path / "out.h5"
    (tmp_path / "mine.py").write_text("def loss(y, p):\n    return 7 + p[:, 0].mean()\n")
    assert 7 <= distevo.run(path, output).runs["train_loss"][0] < 7.5
    (tmp_path / "mine.py").write_text("def loss(y, p):\n    return 8 + p[:, 0].mean()\n")
    with pytest.raises(InputError, match=r"another job: .*`loss`"):
        distevo.run(path, output)


def test_hold_outs_and_folds_are_scikit_learns():
    dataset, rows = classification(), np.arange(150)

    def test_rows(repeat, fold=0, **splitting):
        return set(Split(Splitting(**splitting), 5, repeat, fold).rows(dataset)[1])

    def theirs(state):
        return set(train_test_split(rows, stratify=dataset.labels, random_state=state)[1])

    assert test_rows(2) == theirs(7)
    assert test_rows(2, split="fixed") == theirs(5)
    folds = StratifiedKFold(3, shuffle=True, random_state=7).split(rows, dataset.labels)
    assert [test_rows(2, f, split="kfold", folds=3) for f in range(3)] == [set(t) for _, t in folds]
    assert test_rows(2, split="chronological", test_size=10) == set(range(140, 150))


def test_a_class_of_one_row_trains():
    dataset = classification()
    dataset.labels[dataset.labels == 2] = 1
    dataset.labels[9] = 2
    assert all(9 in Split(Splitting(), seed).rows(dataset)[0] for seed in range(20))


def test_fewer_test_rows_than_classes_are_drawn_without_strata():
    train, test = Split(Splitting(), 0).rows(classification(18, n_classes=6))
    assert (len(train), len(test)) == (13, 5)


def test_validation_rows_are_a_stratified_share_or_the_last():
    rows = np.arange(150)
    _, aside = Split(Splitting(), 0).set_aside(classification(), rows, 0.2)
    assert list(np.bincount(classification().labels[aside])) == [10, 10, 10]
    _, aside = Split(Splitting(validation_rows="last"), 0).set_aside(regression(), rows, 0.2)
    assert list(aside) == list(range(120, 150))


@pytest.mark.parametrize("splitting", ["", "split = 'kfold'\nfolds = 5\n"])
def test_a_group_stays_on_one_side(job, tmp_path, splitting):
    path = job("repeats = 2\n" + splitting + DATA + "group = 'site'\n" + TINY)
    study = distevo.run(path, tmp_path / "out.h5")
    assert len(study.runs) == (10 if splitting else 2)
    for run in study.runs.index:
        sites = study.predictions(run).index % 10
        assert set(np.bincount(sites)) <= {0, 6}
        assert study.selected(run) == ["x", "z"]
