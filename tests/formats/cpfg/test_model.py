"""The grammar and the arithmetic of cpfg models."""

import pytest

import prodsys as ps

pytestmark = pytest.mark.filterwarnings("ignore:there is no view file")


def parse_model(axiom, productions="", header="", steps=1):
    text = f"Lsystem: 1\n{header}\nderivation length: {steps}\nAxiom: {axiom}\n{productions}\n"
    system = ps.parse(text + "endlsystem\n")
    assert ps.parse(system.to_text()) == system
    return system


def derive_word(*arguments, **options):
    return str(parse_model(*arguments, **options).run())


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-x^2", 4),
        ("x^3^2", 64),
        ("x^-1", 0.5),
        ("!x == 1", 0),
        ("1 == x < 3", 1),
        ("x <> 2 ? 5 : x > 1 ? 6 : 7", 6),
        ("-7.9 % (x + 0.5)", -1),
        ("3 / (x - 2)", 3),
        ("1/0", 1),
        ("sin(15*x) + cos(60) + tan(45)", 2),
        ("asin(x/4) + acos(0) + atan(1)", 165),
        ("log(exp(x)) + fabs(-x) + sign(-x)", 3),
        ("trunc(x + 0.6)", 3),
        ("1.0e-1*x", 0.2),
        ("Q + Z + GetDerivationLength(0)", 3),
    ],
)
def test_expression_has_the_value_in_cpfg(expression, expected):
    word = parse_model("A(2)", f"A(x) --> B({expression})").run()
    assert word.parameters.tolist() == pytest.approx([expected])


@pytest.mark.parametrize(
    ("axiom", "productions", "expected"),
    [
        ("BA", "A --> C\nB < A --> D", "BC"),
        ("A", "A --> B\nA --> C", "B"),
        ("A(0.1)", "A(t) : t == 0.1 --> B\nA(t) --> C", "C"),
        ("@Gc(1)~l", "G --> X\nl --> m", "@Xc(1)~m"),
        ("ABleaf(2)", "AB --> X\nleaf(x) --> Y(x)", "XY(2)"),
        ("A(1)BAB", "A < B --> C", "A(1)BAC"),
        ("AB", "* < A > * : * --> *", "B"),
        ("A[BC]D", "A > [B=]D --> X", "X[BC]D"),
        ("A[BC]D", "A > [B]D --> X", "A[BC]D"),
        ("A", "A --> B // remark\n\t/* remark */ C\n\t#(2)", "BC#(2)"),
        ("A(1)", "A(x) : {y = x +\n1;} y > 1\n\t{\nx = 5;\n} --> B(x,y)", "B(5,2)"),
        ("A(1)", "A(pi) : {subsystem = 2;} 1 --> B(pi*subsystem)", "B(2)"),
        ("A(3)A(1)", "A(x) : {if (x > 2) {y = x;}} 1 --> B(y)", "B(3)B(3)"),
        ("A", "A : {i = 0; do {i = i + 1;} while (i < 0);} 1 --> B(i)", "B(1)"),
        ("A", "A : {i = 1; while (i < 9) {i = 2*i;}} 1 --> B(i)", "B(16)"),
        ("A", 'A : {if (0) {i = 1;} else {i = 2;} printf("%f", i);} 1 --> B(i)', "B(2)"),
        ("AB", "A -->\ndecomposition\nB --> C", "C"),
        ("AXIOM", "AXIOM : 1 --> B", "B"),
        ("A", "A --> '??!\"'", "'??!\"'"),
        ("FA?P(0,0)", "A > ?P(x,y) --> F(y)?P(5,5)", "FF(1)?P(5,5)?P(0,1)"),
    ],
)
def test_one_step_gives_the_word_of_cpfg(axiom, productions, expected):
    assert derive_word(axiom, productions).replace("`", "") == expected


def test_cut_symbol_stays_for_one_step():
    words = [derive_word("F[AF]F", "A --> %", steps=steps) for steps in (1, 2)]
    assert words == ["F[%F]F", "F[]F"]


def test_globals_change_from_left_to_right():
    header = "Start: {n = 0; m = 0;}\nStart each: {n = n + 10;}\nEndEach: {m = m + 100;}"
    productions = "A(x) : {n = n + 1;} x > 0 {m = m + 1;} --> A(n + m)"
    assert derive_word("A(1)A(0)A(1)", productions, header, steps=2) == "A(127)A(0)A(130)"


def test_array_subscript_is_clamped():
    header = "Define: {array a[2][2] = {1, 2, 3}, b[3];}\nStart: {b[7] = 5;}"
    word = derive_word("A(1)", "A(i) --> B(a[i][0], a[i][i], a[-i][9*i], b[2])", header)
    assert word == "B(3,0,2,5)"


@pytest.mark.parametrize(
    ("depth", "steps", "expected"), [("", 0, "A"), ("", 1, "BA"), ("maximum depth: 3", 1, "BBBA")]
)
def test_decomposition_follows_each_step(depth, steps, expected):
    assert derive_word("A", f"decomposition\n{depth}\nA --> BA", steps=steps) == expected


@pytest.mark.parametrize(("depth", "segment_count"), [("", 1), ("maximum depth: 4", 4)])
def test_homomorphism_applies_only_to_drawing(depth, segment_count):
    system = parse_model("A", f"homomorphism: no warnings\n{depth}\nA --> FA")
    assert (system.run(), len(system.geometry().segments)) == ("A", segment_count)


def test_ring_joins_the_ends():
    assert derive_word("BBA", "A < B --> A\nA --> B", "ring lsystem") == "ABB"


def test_last_context_filter_wins():
    assert derive_word("A+B", "A < B --> C", "consider: A+\nIgnore: + -") == "A+C"


def test_subsystem_has_its_own_rules():
    productions = "A --> B\nendlsystem\nLsystem: 2\nAxiom: X\nA --> C\ndecomposition\nC --> D"
    assert derive_word("AC?(2,1)A$A", productions) == "BC?(2,1)D$B"


def test_seed_makes_all_matching_productions_compete():
    system = parse_model("A" * 2000, "A --> B : 2+1\nA --> C", "seed: 4")
    assert system.run(seed=1) == system.run(seed=2)
    assert system.run().symbols.count("B") == pytest.approx(1500, abs=80)


def test_homomorphism_has_its_own_seed():
    system = parse_model("A" * 50, "homomorphism\nseed: 3\nA --> B : 1\nA --> C : 1")
    assert system.interpret(seed=1) == system.interpret(seed=2)
    assert set(system.interpret().symbols) == {"B", "C"}


def test_weights_without_a_seed_are_ignored():
    with pytest.warns(UserWarning, match="seed: n"):
        assert derive_word("A" * 9, "A --> B : 1\nA --> C : 99") == "B" * 9


def test_parameter_hides_a_global():
    assert (
        derive_word("A(1)B", "A(n) : {n = n + 1;} 1 --> A(n)\nB --> B(n)", "Start: {n = 7;}")
        == "A(2)B(7)"
    )


def test_truncated_model_is_rejected():
    with pytest.raises(ps.ProdsysError, match="`endlsystem`, is missing"):
        ps.parse("Lsystem: 1\nAxiom: F\nF --> F+")


def test_axiom_samples_each_random_parameter_independently():
    first, second = parse_model("A(ran(1))A(ran(1))").run(seed=1).parameters
    assert 0 < first < 1
    assert first != second


@pytest.mark.parametrize(
    ("production", "message", "expected"),
    [
        ("A --> B(size + 1)", "size is undefined", "B(1)"),
        ("A --> F//F", "line 5: '//F' is a comment", "F"),
        ('A --> @L("text")', "labels", "@L(0)"),
        ('A --> @S("touch file")', "not run", "@S(0)"),
    ],
)
def test_omission_gives_a_warning(production, message, expected):
    with pytest.warns(UserWarning, match=message):
        assert derive_word("A", production) == expected


@pytest.mark.parametrize(
    ("productions", "message"),
    [
        ("A --> ?E(0)", "needs an environment program"),
        ('A : {fscanf(f, "%f", &x);} 1 --> B', "line 5: fscanf is not supported"),
        ("A --> B\n  C", "line 6: cannot read 'C'.*tab"),
        ("/* two\nlines */\nA --> B(a[1,2])", "line 7: cannot read"),
        ("A --> B(a[1])", "unknown array 'a'"),
        ("A --> B(sine(1))", "did you mean 'sin'"),
        ("A --> B(func(1, 0))", "the view file has 0 functions"),
        ("A --> ?P(0,0)\nP(x,y) < B --> C", r"line 6: .*write \?P"),
        ("A --> %(1)", "moves a cut branch"),
        ("A(1) --> B", "formal parameter must be a name"),
        ("endlsystem\nA --> B", "can follow `endlsystem`"),
        ("endlsystem\nLsystem: 2\nStart: {n = 1;}", "only in the main L-system"),
        ("define: {array a[1e9];}", "the size must be"),
        ("define: {array a[1e6], b[1];}", "the size of all arrays must be"),
    ],
)
def test_unsupported_or_malformed_model_is_rejected(productions, message):
    with pytest.raises(ps.ProdsysError, match=message):
        parse_model("A", productions)


@pytest.mark.parametrize(
    ("header", "axiom", "expected"),
    [
        ("#define N 1+2", "A(N*2)", "A(5)"),
        ("#ifdef N\n#error N\n#endif", "A", "A"),
        ("#define X B", "+X FX", "+BFX"),
        ("#define pair(w) \\\n #(w)F(w)", "pair(2)", "#(2)F(2)"),
        ("#define N 2\n#if N > 1\n#define M 3\n#else\n#define M 4\n#endif", "A(M)", "A(3)"),
    ],
)
def test_macro_is_replaced_as_text(header, axiom, expected):
    assert derive_word(axiom, header=header) == expected


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("\n".join(f"#define M{i} M{i + 1} M{i + 1}" for i in range(40)), "above 100,000"),
        ("#define C(a) a##a\n#define D(a) C(a)\n" + "D(" * 40 + "x" + ")" * 40, "above 100,000"),
        ("/* " * 50_000, "line 2: the comment is never closed"),
        ("#define M0 F\nendlsystem\n#if 0", "Unterminated"),
        ("\n".join(f"#define M{i} M{i + 1}" for i in range(2000)), "nested too deeply"),
        ("#if 1 << 99999999999\n#endif", "<< is not supported"),
        ("#if __import__('os').getcwd()\n#endif", "line 2"),
        ("#define", "line 2: the directive is malformed"),
        ("#error too tall", "line 2: #error too tall"),
        ('#include "other.l"', "load the model from its directory"),
    ],
    ids=lambda text: text[:20],
)
def test_malformed_or_excessive_directive_is_rejected(header, message):
    with pytest.raises(ps.ProdsysError, match=message):
        parse_model("M0", header=header)


@pytest.mark.parametrize(
    ("header", "production", "line"),
    [("StartEach: {x = log(0*Q);}", "", 2), ("", "A --> B(log(0*Q))", 5)],
)
def test_runtime_error_names_its_line(header, production, line):
    with pytest.raises(ps.EvaluationError, match="is infinite") as caught:
        parse_model("A", production, header=header).run(1)
    assert caught.value.line == line
