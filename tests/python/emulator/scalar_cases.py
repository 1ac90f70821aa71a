"""Statements of CUDA C++ and PTX that compute `d` from `a`, `b` and `c`, each with its oracle.

An oracle works on NumPy's arrays, on Python's integers or on exact fractions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import ml_dtypes
import numpy as np

# For each of PTX's types: the NumPy type, the C++ type, and the constraint in an asm statement.
TYPES = {
    "s8": (np.int8, "signed char", "h"),
    "u8": (np.uint8, "unsigned char", "h"),
    "s16": (np.int16, "short", "h"),
    "u16": (np.uint16, "unsigned short", "h"),
    "s32": (np.int32, "int", "r"),
    "u32": (np.uint32, "unsigned", "r"),
    "s64": (np.int64, "long long", "l"),
    "u64": (np.uint64, "unsigned long long", "l"),
    "f16": (np.float16, "unsigned short", "h"),
    "bf16": (ml_dtypes.bfloat16, "unsigned short", "h"),
    "f32": (np.float32, "float", "f"),
    "f64": (np.float64, "double", "d"),
}
INTEGERS = [name for name in TYPES if "f" not in name]
ROUNDINGS = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}


@dataclass
class Case:
    name: str
    code: str
    result: str
    sources: list[str]
    oracle: Callable
    # The tolerances are in units of the result's epsilon. Without them, signs of zeros count too.
    relative: float = 0
    absolute: float = 0
    # The largest magnitude of the inputs, which are then also finite.
    limit: float | None = None
    # Whether each thread takes two neighbouring elements, as f16x2 and bf16x2 do.
    packed: bool = False


def dtype(name):
    return np.dtype(TYPES[name][0])


def expression(text, types, oracle, **options):
    """`types` names the type of the result, and then those of the sources."""
    result, *sources = types.split()
    return Case(f"{text} {types}", f"d = {text};", result, sources, oracle, **options)


def instruction(text, types, oracle, packed=False, **options):
    """An opcode, or whole lines of PTX with %0 for the result."""
    result, *sources = types.split()
    line = text
    if "%" not in text:
        line += " " + ", ".join(f"%{index}" for index in range(len(sources) + 1)) + ";"
    letters = ["r" if packed else TYPES[name][2] for name in [result, *sources]]
    # An asm statement cannot take a byte, so bytes travel in 16-bit registers.
    casts = ["(short)" * (name[1:] == "8") for name in sources]
    inputs = ", ".join(f'"{letters[i + 1]}"({casts[i]}{"abc"[i]})' for i in range(len(sources)))
    holder = "short" if result[1:] == "8" else "decltype(d)"
    code = f'{holder} r; asm("{{{line}}}" : "={letters[0]}"(r) : {inputs}); d = r;'
    return Case(f"{text} {types}", code, result, sources, oracle, packed=packed, **options)


def on_integers(function, result):
    """An oracle that applies a function of Python's integers, and keeps the result's low bits."""

    def oracle(*arrays):
        values = map(function, *[array.tolist() for array in arrays])
        return np.array([value % 2**64 for value in values], np.uint64).astype(dtype(result))

    return oracle


def nearest_float(value, name, rounding):
    """Rounds a Fraction to a floating-point type, by the definition of the format."""
    facts = ml_dtypes.finfo(dtype(name))
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > abs(value)
    unit = Fraction(2) ** (max(exponent, facts.minexp) - facts.nmant)
    magnitude = abs(ROUNDINGS[rounding](value / unit) * unit)
    if magnitude > float(facts.max):
        outward = rounding in ("rn", "rp" if value > 0 else "rm")
        magnitude = math.inf if outward else facts.max
    return float(magnitude) if value > 0 else -float(magnitude)


def exactly(function, result, rounding, is_sum=False):
    """An oracle that rounds once. Host arithmetic gives the zeros, infinities and NaNs."""

    def one(*values):
        approximate = function(*map(np.float64, values))
        may_divide_by_zero = not is_sum and values[1:] == (0,)
        if may_divide_by_zero or not all(map(math.isfinite, values)):
            return approximate
        exact = function(*map(Fraction, values))
        if exact != 0:
            return nearest_float(exact, result, rounding)
        # A sum of opposites is -0 when rounding down, and +0 otherwise.
        if is_sum and rounding == "rm":
            return -function(-values[0], *values[1:-1], -values[-1])
        return approximate

    def oracle(*arrays):
        lists = [(a if a.dtype.kind in "iu" else a.astype(np.float64)).tolist() for a in arrays]
        return np.array(list(map(one, *lists))).astype(dtype(result))

    return oracle


def truncated_quotient(a, b):
    return int(Fraction(a, b)) if b else 0


def integer_expressions():
    for t in INTEGERS:
        bits = 8 * dtype(t).itemsize
        table = {
            "a + b": lambda a, b: a + b,
            "a - b": lambda a, b: a - b,
            "a * b + 77": lambda a, b: a * b + 77,
            "b ? a / b : 0": truncated_quotient,
            "b ? a % b : 0": lambda a, b: b and a - b * truncated_quotient(a, b),
            "a / 7 + b % 10": lambda a, b: int(Fraction(a, 7)) + b - 10 * int(Fraction(b, 10)),
            "(a & b) ^ (~a | 21)": lambda a, b: (a & b) ^ (~a | 21),
            f"a << (b & {bits - 1})": lambda a, b, bits=bits: a << b % bits,
            f"a >> (b & {bits - 1})": lambda a, b, bits=bits: a >> b % bits,
            "a < b ? a : b": min,
            "a > b ? a : b": max,
            "(a >= b) + 2 * (a == b || b > 9)": lambda a, b: (a >= b) + 2 * (a == b or b > 9),
        }
        for text, function in table.items():
            yield expression(text, f"{t} {t} {t}", on_integers(function, t))


def integer_instructions():
    def case(text, types, function):
        return instruction(text, types, on_integers(function, types.split()[0]))

    for t in INTEGERS[2:]:
        bits, same = int(t[1:]), f"{t} {t} {t}"
        yield case(f"mul.hi.{t}", same, lambda a, b, n=bits: a * b >> n)
        yield case(f"mad.hi.{t}", f"{same} {t}", lambda a, b, c, n=bits: (a * b >> n) + c)
        yield case(f"sad.{t}", f"{same} {t}", lambda a, b, c: abs(a - b) + c)
        yield case(f"shr.{t}", f"{t} {t} u32", lambda a, b: a >> min(b, 64))
        if bits < 64:
            wide = f"{t[0]}{2 * bits}"
            yield case(f"mul.wide.{t}", f"{wide} {t} {t}", lambda a, b: a * b)
            yield case(f"mad.wide.{t}", f"{wide} {t} {t} {wide}", lambda a, b, c: a * b + c)
        if t[0] == "s":
            yield case(f"abs.{t}", f"{t} {t}", abs)
            yield case(f"neg.{t}", f"{t} {t}", lambda a: -a)
            yield case(f"shl.b{bits}", f"{t} {t} u32", lambda a, b: a << min(b, 64))
            yield case(f"cnot.b{bits}", f"{t} {t}", lambda a: int(a == 0))
    yield case("add.sat.s32", "s32 s32 s32", lambda a, b: max(-(2**31), min(a + b, 2**31 - 1)))
    yield case("mul24.hi.u32", "u32 u32 u32", lambda a, b: (a % 2**24) * (b % 2**24) >> 16)
    yield case("slct.u32.s32", "u32 u32 u32 s32", lambda a, b, c: a if c >= 0 else b)
    carries = {
        "add.cc.u32 t, %1, %2; addc.u32 %0, %3, 0;": lambda a, b, c: c + (a + b >> 32),
        "sub.cc.u32 t, %1, %2; subc.u32 %0, %3, 0;": lambda a, b, c: c - (a < b),
        "mad.lo.cc.u32 t, %1, %2, %3; madc.hi.u32 %0, %1, %2, 0;": lambda a, b, c: a * b + c >> 32,
    }
    for lines, function in carries.items():
        yield case(f".reg .u32 t; {lines}", "u32 u32 u32 u32", function)


def parts(word, bits, sign):
    values = [word >> shift & (2**bits - 1) for shift in range(0, 32, bits)]
    return [value - (value >> (bits - 1) << bits) * (sign == "s") for value in values]


def dot(first, second):
    return sum(x * y for x, y in zip(first, second, strict=True))


def extracted(a, position, length, bits, signed):
    """bfe, bit by bit."""
    position, length = position % 256, length % 256
    sign = signed and length > 0 and a >> min(position + length - 1, bits - 1) & 1
    inside = [i < length and position + i < bits for i in range(bits)]
    return sum((a >> position + i & 1 if inside[i] else sign) << i for i in range(bits))


def permuted(a, b, selector):
    picks = [selector >> 4 * place & 15 for place in range(4)]
    chosen = [(b << 32 | a) >> 8 * (pick % 8) & 255 for pick in picks]
    return sum((chosen[i] if picks[i] < 8 else chosen[i] // 128 * 255) << 8 * i for i in range(4))


def bit_instructions():
    def case(text, types, function):
        return instruction(text, types, on_integers(function, types.split()[0]))

    words = "u32 u32 u32 u32"
    for n in (32, 64):
        u, s = f"u{n}", f"s{n}"
        yield case(f"popc.b{n}", f"u32 {u}", int.bit_count)
        yield case(f"clz.b{n}", f"u32 {u}", lambda a, n=n: n - a.bit_length())
        yield case(f"bfind.{s}", f"u32 {s}", lambda a: max(a, ~a).bit_length() - 1)
        yield case(f"brev.b{n}", f"{u} {u}", lambda a, n=n: int(f"{a:0{n}b}"[::-1], 2))
        yield case(f"bfe.{u}", f"{u} {u} u32 u32", lambda *v, n=n: extracted(*v, n, False))
        yield case(f"bfe.{s}", f"{s} {s} u32 u32", lambda *v, n=n: extracted(*v, n, True))
        yield case(
            f"bfi.b{n} %0, %1, %2, %3, 5;",
            f"{u} {u} {u} u32",
            lambda a, b, c: b & ~(31 << c % 256) | (a & 31) << c % 256,
        )
    yield case("prmt.b32", words, permuted)
    yield case("lop3.b32 %0, %1, %2, %3, 0xCA;", words, lambda a, b, c: a & b | ~a & c)
    yield case("shf.l.wrap.b32", words, lambda a, b, c: (b << 32 | a) << c % 32 >> 32)
    yield case("shf.r.clamp.b32", words, lambda a, b, c: (b << 32 | a) >> min(c, 32))
    yield case(
        ".reg .b16 w, x, y, z; mov.b64 {w, x, y, z}, %1; mov.b32 %0, {z, x};",
        "u32 u64",
        lambda a: a >> 48 | a & 0xFFFF0000,
    )
    for x, y in ["ss", "su", "us", "uu"]:
        yield case(
            f"dp4a.{x}32.{y}32",
            words,
            lambda a, b, c, x=x, y=y: c + dot(parts(a, 8, x), parts(b, 8, y)),
        )
        yield case(
            f"dp2a.hi.{x}32.{y}32",
            words,
            lambda a, b, c, x=x, y=y: c + dot(parts(a, 16, x), parts(b, 8, y)[2:]),
        )


def minimum(a, b, ignores_nan):
    """Unlike NumPy's, this one puts -0 below +0."""
    result = np.fmin(a, b) if ignores_nan else np.minimum(a, b)
    return np.where(a == b, np.where(np.signbit(a), a, b), result)


def flushed(a):
    return np.where(np.abs(a) < np.finfo(a.dtype).tiny, a * 0, a)


def fused(a, b, c):
    return a * b + c


def float_instructions():
    binary = {"add": lambda a, b: a + b, "mul": lambda a, b: a * b, "div": lambda a, b: a / b}
    for t in ("f32", "f64"):
        for r in ROUNDINGS:
            for name, function in binary.items():
                oracle = exactly(function, t, r, is_sum=name == "add")
                yield instruction(f"{name}.{r}.{t}", f"{t} {t} {t}", oracle)
            yield instruction(f"fma.{r}.{t}", f"{t} {t} {t} {t}", exactly(fused, t, r, is_sum=True))
        yield instruction(f"sub.{t}", f"{t} {t} {t}", np.subtract)
        yield instruction(f"sqrt.rn.{t}", f"{t} {t}", np.sqrt)
        yield instruction(f"rcp.rn.{t}", f"{t} {t}", np.reciprocal)
        yield instruction(f"copysign.{t}", f"{t} {t} {t}", lambda a, b: np.copysign(b, a))
    for t, x2 in [("f32", ""), ("f64", ""), *[(t, x) for t in ("f16", "bf16") for x in ("", "x2")]]:
        table = {
            "neg": (1, np.negative),
            "abs": (1, np.abs),
            "min": (2, lambda a, b: minimum(a, b, True)),
            "max": (2, lambda a, b: -minimum(-a, -b, True)),
        }
        if t != "f64":
            table["min.NaN"] = (2, lambda a, b: minimum(a, b, False))
            table["max.NaN"] = (2, lambda a, b: -minimum(-a, -b, False))
        if "16" in t:
            table["fma.rn"] = (3, exactly(fused, t, "rn"))
        if t == "f16":
            table |= {"add": (2, np.add), "sub": (2, np.subtract), "mul.rn": (2, np.multiply)}
        for name, (count, oracle) in table.items():
            yield instruction(f"{name}.{t}{x2}", f"{t} " * (count + 1), oracle, packed=bool(x2))
    yield instruction("add.ftz.f32", "f32 f32 f32", lambda a, b: flushed(flushed(a) + flushed(b)))
    yield instruction("mul.sat.f32", "f32 f32 f32", lambda a, b: np.fmin(np.fmax(a * b, 0), 1) + 0)


def unordered(a, b):
    return np.isnan(a) | np.isnan(b)


def comparisons():
    ordered = {"eq": np.equal, "lt": np.less, "le": np.less_equal, "gt": np.greater}
    ordered |= {"ge": np.greater_equal, "ne": lambda a, b: (a < b) | (a > b)}
    table = {"nan": unordered, "num": lambda a, b: ~unordered(a, b)}
    for name, test in ordered.items():
        table |= {name: test, f"{name}u": lambda a, b, f=test: f(a, b) | unordered(a, b)}
    for t in ("f16", "f32", "f64"):
        for name, test in table.items():
            lines = f".reg .pred p; setp.{name}.{t} p, %1, %2; selp.u32 %0, 1, 0, p;"
            yield instruction(lines, f"u32 {t} {t}", test)
    yield instruction("set.lt.f16x2.f16x2", "f16 f16 f16", np.less, packed=True)
    yield instruction("set.ge.f32.s32", "f32 s32 s32", np.greater_equal)
    yield instruction(
        ".reg .pred p, q; .reg .u32 t; setp.ne.s32 p, %3, 0; setp.lt.xor.s32 p|q, %1, %2, !p;"
        "selp.u32 t, 1, 0, p; selp.u32 %0, 2, t, q;",
        "u32 s32 s32 s32",
        lambda a, b, c: np.where((a < b) ^ (c == 0), 1, 2),
    )
    classes = {"finite": np.isfinite, "infinite": np.isinf, "notanumber": np.isnan}
    for name, test in (classes | {"subnormal": lambda a: np.abs(flushed(a)) < np.abs(a)}).items():
        lines = f".reg .pred p; testp.{name}.f32 p, %1; selp.u32 %0, 1, 0, p;"
        yield instruction(lines, "u32 f32", test)


def to_integer(source, result, rounding):
    limits = np.iinfo(dtype(result))

    def one(value):
        if math.isnan(value):
            return 2 ** (limits.bits - 1) if "64" in source + result else 0
        whole = ROUNDINGS[rounding](value) if math.isfinite(value) else value
        return max(limits.min, min(whole, limits.max))

    return on_integers(one, result)


def conversions():
    whole = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}
    for to in INTEGERS:
        limits = np.iinfo(dtype(to))
        for source in INTEGERS:
            yield instruction(f"cvt.{to}.{source}", f"{to} {source}", on_integers(int, to))
        if to != "s64":
            clamp = on_integers(lambda a, n=limits: max(n.min, min(a, n.max)), to)
            yield instruction(f"cvt.sat.{to}.s64", f"{to} s64", clamp)
        for t in ("f16", "f32", "f64"):
            for r in ROUNDINGS if to in ("s32", "u64") else ["rn"]:
                yield instruction(f"cvt.{r}.{t}.{to}", f"{t} {to}", exactly(lambda a: a, t, r))
                yield instruction(f"cvt.{r}i.{to}.{t}", f"{to} {t}", to_integer(t, to, r))
    for to, source in [("f32", "f64"), ("f16", "f64"), ("f16", "f32"), ("bf16", "f32")]:
        yield instruction(f"cvt.{source}.{to}", f"{source} {to}", lambda a: a)
        for r in ["rn", "rz"] if to == "bf16" else ROUNDINGS:
            oracle = exactly(lambda a: a, to, r)
            yield instruction(f"cvt.{r}.{to}.{source}", f"{to} {source}", oracle)
    for t in ("f16", "f32", "f64"):
        for r, function in whole.items():
            yield instruction(f"cvt.{r}i.{t}.{t}", f"{t} {t}", function)
    for t in ("f16", "bf16"):
        lines = f".reg .b32 t; cvt.rn.{t}x2.f32 t, %1, %2; mov.b32 {{_, %0}}, t;"
        yield instruction(lines, f"{t} f32 f32", lambda a, b: a)
    # The register is wider than the instruction's type.
    yield instruction("cvt.s8.s32", "s64 s32", lambda a: a.astype(np.int8))
    yield instruction("cvt.u16.s8", "u32 s64", lambda a: a.astype(np.int8).astype(np.uint16))


def in_doubles(function):
    return lambda *arrays: function(*[array.astype(np.float64) for array in arrays])


def approximations():
    """The bounds are those of the PTX documents. An ulp is at most one epsilon."""
    table = {
        "ex2.approx": (np.exp2, {"relative": 2, "limit": 100}),
        "lg2.approx": (np.log2, {"relative": 2, "absolute": 2}),
        "rcp.approx": (np.reciprocal, {"relative": 1, "limit": 1e30}),
        "rsqrt.approx": (lambda a: 1 / np.sqrt(a), {"relative": 1.1}),
        "sqrt.approx": (np.sqrt, {"relative": 1}),
        "sin.approx": (np.sin, {"absolute": 5.6, "limit": math.pi}),
        "cos.approx": (np.cos, {"absolute": 5.6, "limit": math.pi}),
        "tanh.approx": (np.tanh, {"relative": 2**12, "limit": 10}),
    }
    for name, (function, bounds) in table.items():
        yield instruction(f"{name}.f32", "f32 f32", in_doubles(function), **bounds)
    for name in ("div.approx.f32", "div.full.f32"):
        yield instruction(name, "f32 f32 f32", in_doubles(np.divide), relative=2, limit=1e9)


def library_functions():
    """NVIDIA's mathematical library brings calls, tables, local arrays and bit tricks. It is only
    this accurate if the approximations that it starts from are within their bounds."""
    table = {"sin": np.sin, "tan": np.tan, "exp": np.exp, "log": np.log, "tanh": np.tanh}
    table |= {"cbrt": np.cbrt, "asin": np.arcsin, "erf": np.vectorize(math.erf)}
    for t in ("f32", "f64"):
        for name, function in table.items():
            yield expression(f"{name}(a)", f"{t} {t}", in_doubles(function), relative=4)
        for name, function in {"pow": np.power, "atan2": np.arctan2, "hypot": np.hypot}.items():
            yield expression(f"{name}(a, b)", f"{t} {t} {t}", in_doubles(function), relative=4)
        yield expression("fmod(a, b)", f"{t} {t} {t}", np.fmod)


CASES = [
    *integer_expressions(),
    *integer_instructions(),
    *bit_instructions(),
    *float_instructions(),
    *comparisons(),
    *conversions(),
    *approximations(),
    *library_functions(),
]
