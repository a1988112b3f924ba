import pytest

import prodsys as ps
from prodsys.core import progress

PLANT = ps.LSystem("X", ["X -> F[-X]+X", "F -> FF"], angle=22.5, steps=5)


@pytest.mark.parametrize(
    "text",
    [
        "n=5, δ=22.5°\nX\nX → F[−X]+X\nF → FF",
        "n=5,δ=22.5◦\nω : X\np1 : X : * → F[−X]+X\np2 : F → FF",
        "axiom: X\nn = 5\nδ = 22.5\nX=F[-X]+X\nF=FF",
        "variables : X F\nconstants : + − [ ]\nstart  : X\nrules  : (X → F[−X]+X), (F → FF)\n"
        "angle  : 22.5°\nn = 5",
        'A plant\nAxiom: "X"\nIterations: 5\nAngle: 22.5 degrees\nRules:\n"X" -> "F[-X]+X",\nF=>FF',
        "derivation length: 5\nAngle 22.5\nAxiom: X /* the apex */\n"
        "Rule 1: X --> F[-X]+X\nRule 2: F = FF",
        "axiom = X\nturning angle = 22.5\nNumber of iterations = 5\nX -> F[-X]+X\nF -> FF",
        "Axiom → X\nAngle -> 22.5\nN = 5\nX → F[-X]+X\nF → FF",
        "Alphabet : X, F\nAxiom : X\nProduction rules:\nX → F[−X]+X\nF → FF\nn=5\nθ=22.5",
        "premise: X\nX=F[-X]+X\nF=FF\nGenerations 5\nAngle increment: 22.5",
        "Start symbol: X\nRules: X=F[-X]+X;F=FF\ndepth: 5, delta: 22.5",
        "axiom: X; angle: 22.5; steps: 5; X -> F[-X]+X; F -> FF;",
        "Fig. 1.24 [Prusinkiewicz]\n- Axiom: X\n- Angle: 22.5\n- n = 5\n- Rules:\n"
        "  * X -> F[-X]+X\n  * F -> FF",
        "```text\naxiom: X\nangle: 22.5\norder: 5\nX \uf0e0 F[–X]+X\nF ➔ FF\n```",
        "axiom: X\vangle: 22.5\u2028steps: 5\vX -> F[-X]+X\vF -> FF",
        "Axiom X\nAngle 22.5\nSteps 5\nX=F[-X]+X\nF=FF",
        "V = {X, F}\na\nn=5, δ=22.5°\nX\nP = {X → F[−X]+X, F → FF}",
        'axiom: "X"\nrules = {"X": "F[-X]+X", "F": "FF"}\niterations = 5\nangle = 22.5',
        *(
            f"axiom: X\nangle: 22.5\nsteps: 5\n{bullet} X -> F[-X]+X\n{bullet} F -> FF"
            for bullet in "-+*–·•"
        ),
    ],
)
def test_printed_grammar_equals_the_clean_one(text):
    assert ps.parse(text) == PLANT


@pytest.mark.parametrize("arrow", [" .25 →", " -.25->", " (0.25) →", " 0.25 ->", " .25−→"])
def test_number_on_the_arrow_is_a_weight(arrow):
    assert str(ps.LSystem("F", [f"F{arrow} FF"]).rules) == "F -> FF : 0.25"


def test_number_at_the_end_of_a_guard_is_not_a_weight():
    assert ps.LSystem("A(1)", ["A(x) : x > 0.5 -> B"]).run(1) == "B"


def test_title_directives_and_subscripts_are_accepted():
    text = "Signal\n#define r₁ 2\n#ignore +-\nω: A+B(1)\nsteps: r₁ - 1\np₁: A < B(x) → B(x*r₁)"
    assert ps.parse(text).run() == "A+B(2)"


def test_errors_keep_the_line_number():
    with pytest.raises(ps.ProdsysError, match="line 3, rule 'G -> G\\['"):
        ps.parse("n=2, δ=90°\nF\nrules: (F → FG), (G → G[)")


@pytest.mark.parametrize("left", ["/ / F", "; F", ";", "# F", "1 .", "F - . 5", "L e a f", '" F "'])
def test_saved_symbols_are_not_preprocessed(left):
    system = ps.LSystem("F", [ps.Rule(left.replace(" ", "\u200b"), "'F.'")])
    assert len(system.rules[0].condition.predecessor) == len(left.split())
    assert ps.parse(system.to_text()).rules == system.rules


def test_g_draws_by_default():
    triangle = ps.LSystem("F-G-G", ["F -> F-G+F+G-F", "G -> GG"], angle=120)
    assert len(triangle.geometry(2).segments) == 27
    assert len(triangle.geometry(2, draws="F").segments) == 9


class NoticeRecorder(progress.Listener, list):
    def show_notice(self, message):
        self.append(message)


@pytest.mark.parametrize(
    ("rule", "view", "notice"),
    [("f -> f+f", None, "Only the axiom"), ("F -> F+F", (50, 50, 51, 51), "outside the view")],
)
def test_blank_or_unchanged_image_gives_a_notice(rule, view, notice):
    with progress.use_listener(notices := NoticeRecorder()):
        ps.LSystem("F", [rule], steps=2).render(8, view=view)
    assert sum(notice in message for message in notices) == 1


def test_angle_in_radians_is_rejected():
    with pytest.raises(ps.ProdsysError, match="radians"):
        ps.parse("axiom: F\nangle: pi/6")
    assert ps.parse("axiom: F\nangle: atan(1)*180/pi").angle == pytest.approx(45)


@pytest.mark.parametrize(
    ("text", "steps", "expected"),
    [
        ("Axiom: P\nRules: P=PF+Q;Q=-FP", 2, "PF+QF+-FP"),
        ("axiom: 0\n1=11\n0=1[0]0", 2, "11[1[0]0]1[0]0"),
        ("axiom: n\nn = nF", 2, "nFF"),
        ("axiom: F+F\n+F -> S\n+ -> -", 1, "FS"),
        ("axiom: F+F\nRules:\n+ < F -> S\n+ -> -", 1, "F-S"),
        ("axiom: A(1,2)\nA(x,y) : x = 1 -> A(y,x), B -> C", 1, "A(2,1)"),
        ("axiom: F#(1)\n#(w) -> #(w*2)", 1, "F#(2)"),
        ("axiom: A\nA -> F;A,A", 1, "F;A,A"),
        ("modules: leaf bud\naxiom: F bud\nbud -> F leaf bud", 1, "FFleafbud"),
        ("constants: a=1, b=2\nline width = 2\naxiom: F(a)F(b)", 0, "F(1)F(2)"),
        ("A tree\nmodules: tree\naxiom: A(1)\nA(rate) -> tree A(rate)", 1, "treeA(1)"),
        ("from the book\naxiom: A\nA -> B`;`", 1, "B;"),
        ("w: 'F'\n'F' -> 'F+F'", 1, "F+F"),
        ("variables: 0, 1\nconstants: [ ]\naxiom: 0\n0 -> 1[0]", 1, "1[0]"),
        ("axiom: Bud\nBud -> F Bud", 2, "FFBud"),
        ("n=1, δ=22.5°\n#ignore: +-F\n1F0\n1 < 0 → 1", 1, "1F1"),
        ("axiom: κ\nκ -> λ\nλ -> κ", 1, "λ"),
        ("axiom: {A}\nA -> F.", 1, "{F.}"),
        ("axiom: A\nA -> F + | + F", 1, "F+|+F"),
        ("format: 1\naxiom: //F;F\n//F -> A\n;F -> B", 1, "AB"),
        ("axiom: a\na=ab\nb = a", 3, "abaab"),
    ],
)
def test_unambiguous_lines_keep_their_meaning(text, steps, expected):
    assert ps.parse(text).run(steps) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("X - F[+X][-X]FX", "neither"),
        ("X FXF", "neither"),
        ("X becomes FX", "neither"),
        ("Turn by 60 degrees", "neither"),
        ("- F -> F+F--F+F", "bullet or a turn"),
        ("– F = F+F", "bullet or a turn"),
        ("#F -> F+F", "comment or a rule"),
        ("// F -> F+F", "comment or a rule"),
        ("; F=F+F", "comment or a rule"),
        ("line length = 5", "unknown setting 'line_length'"),
        ("d = 25°", "a constant"),
        ("F = forward", "legend"),
        ("F = draw a line", "'line' would be read as symbols"),
        ("δ = π/6", "radians"),
        ("p1 F -> FF", "remove any label"),
        ("then F -> FF", "remove any label"),
        ("F -> FF (doubles) each segment", "'each' would be read as symbols"),
        ("F=FF G=F", "'=' would be read as symbols"),
        ("F → F+F  δ = 60°", "'=' would be read as symbols"),
        ("F -> F+F or F-F", "'or' would be read as symbols"),
        ("F -> F+F 50%", "'50%' would be read as symbols"),
        ("F -> F+F Koch", "'Koch' would be read as symbols"),
        ("F -> F+F—F+F", "may stand for - or --"),
        ("F -> F-F–F", "may stand for - or --"),
        ("F -> F+F | F-F", "may separate alternatives"),
        ("F -> F[+F]F (0.5)", "a parameter, a weight or a label"),
        ("F -> F+F, 60°", "'60°' would be read as symbols"),
        ("F -> -FX-F.", "may be punctuation"),
        ("F -> 'F+F'", "may be punctuation"),
        ("F -> λ", "may be the empty word"),
        ("F: F+F", "has no arrow"),
        ("+ = 60", "a constant"),
        ("R = sqrt(2)", "a constant"),
        ("constants: R 1.4", "expected name=value"),
        ("alphabet: F; F=FF", "unknown setting 'alphabet'"),
        ("decomposition", "cpfg's `decomposition`"),
        ("maximum depth: 3", "cpfg's `maximum depth`"),
        ("start: {x = 1}", "cpfg's `start`"),
        ("#include <plant.h>", "cpfg's `#include`"),
        ("#include <lpfgall.h>", "lpfg"),
    ],
)
def test_ambiguous_line_is_rejected_with_its_number(line, message):
    with pytest.raises(ps.ProdsysError, match=f"^line 1[:,].*{message}"):
        ps.parse(f"{line}\naxiom: FX\nX -> FX")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#G -> GG", "comment or a rule"),
        ("//G -> GG", "comment or a rule"),
        ("; G -> GG", "comment or a rule"),
        ("- G -> GG", "bullet or a turn"),
        ("turning angle = 60", "angle was already set"),
        ("d = 25", "a constant"),
        ("G -> GG Koch", "'Koch' would be read as symbols"),
        ("G -> GG (0.5)", "a parameter, a weight or a label"),
    ],
)
def test_line_added_to_a_saved_file_is_checked(line, message):
    with pytest.raises(ps.ProdsysError, match=f"^line 8[:,].*{message}"):
        ps.parse(PLANT.to_text().replace("# end", f"{line}\n# end"))


def test_lines_added_to_a_saved_file_are_translated():
    text = ps.LSystem("X", ["X -> F[-X]+X"]).to_text()
    assert ps.parse(text + "turning angle = 22.5\nn = 5\np2: F ⇒ FF") == PLANT


def test_body_of_a_fractint_entry_is_not_read_in_degrees():
    with pytest.raises(ps.ProdsysError, match=r"line 1: 'Angle 6' may be in degrees or.*360/6"):
        ps.parse("Angle 6\nAxiom F--F--F\nF=F+F--F+F")


def test_letter_of_another_script_is_rejected():
    with pytest.raises(ps.ProdsysError, match=r"U\+0058.*U\+0425.*different scripts"):
        ps.parse("axiom: F\u0425\nX -> F[+X]")


def test_remark_does_not_join_the_axiom():
    with pytest.raises(ps.ProdsysError, match="line 2: axiom: 'first' would be read as symbols"):
        ps.parse("variables : F f\nstart  : F {first word of the set}\nrules  : (F → FfF)")


@pytest.mark.parametrize(
    "text",
    [
        "Axiom: A\nderivation length: 3\nproduction:\nA --> FA\nendlsystem",
        "from math import sin\nAxiom: A(1)\nA(x) --> F(sin(x))",
        "Axiom: A(1)\nproduction:\nA(x):\n  if x > 0: x = {1: 2}[x]\n  produce F(x)",
    ],
)
def test_lpy_file_is_named(text):
    with pytest.raises(ps.ProdsysError, match="L-Py"):
        ps.parse(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("modules: Seed\naxiom: Seed\nSeed : ran(1) < 2 -> F", "F"),
        ("modules: Start Depth\naxiom: Start Depth\nStart -> F\nDepth -> +", "F+"),
        ("modules: Homomorphism\naxiom: Homomorphism\nHomomorphism -> F", "F"),
        ("Homomorphism example\naxiom: A\nA -> F", "F"),
        ("axiom: A{B\nignore: }{\nA < B -> F", "A{F"),
        ("kind: lsystem\nformat: 1\naxiom: ...A\n... -> B\n... < A -> F", "BF"),
    ],
)
def test_keywords_do_not_capture_modules_or_symbols(text, expected):
    assert ps.parse(text).run(1) == expected
