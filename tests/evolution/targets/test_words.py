import pytest

import prodsys as ps
from prodsys.evolution.targets import Words

ALGAE = ("b", "a", "ab", "aba")


def read_sequences(tmp_path, data):
    (tmp_path / "words.txt").write_bytes(data)
    return Words.read(tmp_path / "words.txt").sequences


@pytest.mark.parametrize(
    "data",
    [
        b"b\na\nab\naba",
        "b\r\na\r\nab\r\naba\r\n".encode("utf-16"),
        b"\n# algae\nb  # the axiom\na\n\n a b\naba\n\n",
        b"n = 0 : b\nn = 1 : a\nn = 2 : ab\nn = 3 : aba\n",
        b"1. b\n2. a\n3. ab\n4. aba\n",
        b"b a ab aba\n",
        b'"b","a","ab","aba",,\n,,,\n',
        b"b -> a -> ab -> aba",
        b"Growth of algae\nstep,word\n0,b\n1,a\n2,ab\n3,aba\n",
        b"b;\na;\nab;\naba;\n",
        b"step,word,length\n0,b,1\n1,a,1\n2,ab,2\n3,aba,3\n",
        b"word,length\nb,1\na,1\nab,2\naba,3\n",
        "step,word\n０,b\n1E+00,a\n2,ab\n3,aba\n".encode(),
        b"sep=,\n0.0,b\n1.0,a\n2.0,ab\n3.0,aba\n",
        b"```text\nb\na\nab\naba\n```\n",
        b"0 b\n1 a\n2 a b\n3 aba\n",
        b"Generation 0: b\nGeneration 1: a\nGeneration 2: ab\nGeneration 3: aba\n",
        b"Axiom: b\n1:a\n2:ab\n3:aba\n",
        b"- b\n- a\n- ab\n- aba\n",
        b"Algae\nb\na\nab\naba\n",
        b"b\na\nab\naba\n...\n",
        b"b, a, ab, aba, ...",
        "b\na\nab\naba\nabaa…\n".encode(),
        b"step,word\n0,b\n1,a\n2,ab\n3,aba\n...,...\n",
        b"axiom: b\n1st recursion: a\n2nd recursion: ab\n3rd recursion: aba\n",
    ],
)
def test_reads_one_sequence_in_any_layout(tmp_path, data):
    assert read_sequences(tmp_path, data) == (ALGAE,)


@pytest.mark.parametrize(
    "text",
    [
        "step,word,remark\n0,A,start\n1,AB,grows\n2,ABA,grows\n3,ABAAB,done\n",
        "0,A,start\n1,AB,grows\n2,ABA,grows\n3,ABAAB,done\n",
        "A,start\nAB,\nABA,\nABAAB,the last word\n",
        'Step,Word,Note\n0,A,"the axiom, one cell"\n1,AB,\n2,ABA,"A; B"\n3,ABAAB,\n',
        "Schritt;Wort;Bemerkung\n0;A;Anfang, klein\n1;AB;wächst\n2;ABA;;\n3;ABAAB;Ende\n",
        "Algae\n\ncomment\tword\nA\tA\nAB again\tAB\nok\tABA\nok\tABAAB\n",
        "first,A\nsecond,AB\nthird,ABA\nfourth,ABAAB\n",
        "day,word,mass\n2024-01-01,A,0.5\n2024-01-02,AB,1.25\n2024-01-03,ABA,2\n2024-01-04,ABAAB,3.5",
        "word,observer\nA,JS\nAB,JS\nABA,MK\nABAAB,MK\n",
        "A model of algae\nA\nAB\nABA\nABAAB\n",
        "stage,word\nseed,A\nsprout,AB\nyoung,ABA\nold,ABAAB\n",
        "0 A the axiom\n1 AB grows\n2 ABA grows\n3 ABAAB done\n",
        "n = 0: A (axiom)\nn = 1: AB\nn = 2: ABA\nn = 3: ABAAB\n",
        "A  // one cell\nAB  // it divides\nABA\nABAAB\n",
    ],
)
def test_remark_columns_are_ignored(tmp_path, text):
    assert read_sequences(tmp_path, text.encode()) == (("A", "AB", "ABA", "ABAAB"),)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,a,x\n1,ab,xy\n2,abb,xyz", [["a", "ab", "abb"], ["x", "xy", "xyz"]]),
        (
            "a,ab,abcde\na,abb,abbcde\na,abbb,abcdef",
            [["a", "ab", "abcde"], ["a", "abb", "abbcde"], ["a", "abbb", "abcdef"]],
        ),
        ("a\na bcd\na bcd efg", [["a", "abcd", "abcdefg"]]),
    ],
)
def test_words_with_new_letters_are_not_remarks(tmp_path, text, expected):
    assert read_sequences(tmp_path, text.encode()) == tuple(map(tuple, expected))


@pytest.mark.parametrize(
    "data", [b"a,ab,abb\na\ta\n", b"1,a,ab,abb\n2,a,a\n", b"a\nab\nabb\n\n\na\na\n"]
)
def test_reads_several_sequences(tmp_path, data):
    assert read_sequences(tmp_path, data) == (("a", "ab", "abb"), ("a", "a"))


@pytest.mark.parametrize(
    "data",
    [
        b"w0,w1,w2\na,ab,abb\nb,ba,baab\n",
        b"1,a,ab,abb\n2,b,ba,baab\n",
        b"a ab abb\nb ba baab\n",
        b"a,b\nab,ba\nabb,baab\n",
        b"0,a,b\n1,ab,ba\n2,abb,baab\n",
        b"0: a\n1: ab\n2: abb\n\n0: b\n1: ba\n2: baab\n",
        b"run,step,word\n1,0,a\n1,1,ab\n1,2,abb\n2,0,b\n2,1,ba\n2,2,baab\n",
        b"plant;word\noak;a\noak;ab\noak;abb\nelm;b\nelm;ba\nelm;baab\n",
        b"sequence,step,word\n1,0,a\n1,1,ab\n1,2,abb\n2,0,b\n2,1,ba\n2,2,baab\n",
        b"sequence,step0,step1,step2\n1,a,ab,abb\n2,b,ba,baab\n",
        b"run,word\n1,a\n1,ab\n1,abb\n2,b\n2,ba\n2,baab\n",
    ],
)
def test_reads_sequences_in_a_table_of_any_layout(tmp_path, data):
    assert read_sequences(tmp_path, data) == (("a", "ab", "abb"), ("b", "ba", "baab"))


@pytest.mark.parametrize(
    "data", [b"1\n10\n101\n", b"1,10,101", b"0,1\n1,10\n2,101\n", b"0: 1\n1: 10\n2: 101\n"]
)
def test_letters_may_be_digits(tmp_path, data):
    assert read_sequences(tmp_path, data) == (("1", "10", "101"),)


def test_ordinal_labels_precede_words_of_digits(tmp_path):
    data = b"axiom: 0\n1st recursion: 1[0]0\n2nd recursion: 11[1[0]0]1[0]0\n"
    assert read_sequences(tmp_path, data) == (("0", "1[0]0", "11[1[0]0]1[0]0"),)


def test_row_without_its_number_is_rejected(tmp_path):
    with pytest.raises(ps.ProdsysError, match="start with a number, but not 'b'"):
        read_sequences(tmp_path, b",b\n1,a\n2,ab\n")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"step,word\n", "at least two rows of words, got 0"),
        (b"step,word\nn/a,b\n1,a\n2,ab\n", "column 'step': a step must be .* got 'n/a'"),
        (b"step,word\nabout 0,b\n1,a\n2,ab\n", "got 'about 0'"),
        (b"step,word,note\n0,b,x\n1,,y\n2,ab,z\n", "column 'word': row 2 .* has no word"),
    ],
)
def test_invalid_table_cell_is_named(tmp_path, data, message):
    with pytest.raises(ps.ProdsysError, match=message):
        read_sequences(tmp_path, data)


@pytest.mark.parametrize(
    "text",
    [
        "length,width,species\n5.1,3.5,setosa\n4.9,3.0,setosa\n6.3,3.3,virginica\n",
        "step,height\n0,0.5\n1,1.25\n2,10.75\n",
        "day;mass\n2024-01-01;1\n2024-01-02;2\n2024-01-03;4\n",
        "name,city\nAlexandra,Rome\nBob,Amsterdam\nCarol,Oslo\nDan,Paris\n",
        "name,age\nAlexandra,31\nBob,45\nCarol,27\nDan,38\n",
        "age,income\n31,52000\n45,61000\n27,9000\n38,47000\n",
        "0.5\n1.25\n10.75\n",
    ],
)
def test_table_without_words_is_rejected(tmp_path, text):
    with pytest.raises(ps.ProdsysError, match="give it the header 'word'"):
        read_sequences(tmp_path, text.encode())


def test_words_may_shrink_below_a_word_header(tmp_path):
    assert read_sequences(tmp_path, b"step,word\n0,abab\n1,aa\n2,a\n") == (("abab", "aa", "a"),)


def test_skipped_step_is_rejected(tmp_path):
    with pytest.raises(ps.ProdsysError, match=r"words.txt: step 3 follows step 1"):
        read_sequences(tmp_path, b"0,b\n1,a\n3,aba\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "at least two words"),
        (["a"], "at least two words"),
        ("words.txt", "Words.read"),
        (["a", 3], "a word must be text"),
        ([1, 2], "a list of words"),
        (["F", "F[+F"], "never closed"),
        (["A(1)", "A(2)"], "parameters"),
        (["a", "a%b"], "the cut symbol"),
        (["a", "", "a"], "from an empty word"),
        (["", ""], "empty"),
    ],
)
def test_invalid_words_are_rejected(words, cause):
    with pytest.raises(ps.ProdsysError, match=cause):
        Words(words)


def test_score_orders_exact_compatible_similar_and_dissimilar_systems():
    rule_sets = [["a -> ab"], ["a -> ab : 1", "a -> b : 1"], ["a -> abb"], ["a -> cc"]]
    scores = [Words(ALGAE)(ps.LSystem("b", [*rules, "b -> a"])) for rules in rule_sets]
    assert scores[:2] == [1, pytest.approx(0.5 + 0.5 * 0.25 ** (1 / 4))]
    assert 0.5 > scores[2] > scores[3]
