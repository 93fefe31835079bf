import java.util.List;
import sunda.ConstInts;
import sunda.Jit;

/** The frame of the programs that `cargo xtask fuzz --generator staged` writes. */
public final class Staged {
    interface Function {
        int apply(int[] data, int x);
    }

    record Choice(Function test, Function yes, Function no) implements Function {
        public int apply(int[] data, int x) {
            return (test.apply(data, x) & 1) == 0 ? yes.apply(data, x) : no.apply(data, x);
        }
    }

    record Chain(List<Function> steps) implements Function {
        public int apply(int[] data, int x) {
            for (Function step : steps) {
                x = step.apply(data, x);
                if (x == 3) {
                    break;
                }
            }
            return x;
        }
    }

    static final class Cell {
        int value;

        int next() {
            return value++;
        }
    }

    /** Every effect and exception, in order. */
    static long trace;
    static Cell leaked = new Cell();

    static int note(int value) {
        trace = trace * 31 + value;
        leaked.value += 2;
        return value;
    }

    static int power(int base, int exponent) {
        return exponent <= 0 ? 1 : base * power(base, exponent - 1);
    }

    static int interpret(ConstInts code, int[] data, int x) {
        int[] registers = {x, 1, 0, 3};
        int pc = 0;
        for (int fuel = 40 + (x & 7); pc < code.length() && fuel > 0; fuel--) {
            int a = code.get(pc + 1), b = code.get(pc + 2);
            pc += 3;
            switch (code.get(pc - 3)) {
                case 0 -> registers[a & 3] += registers[b & 3];
                case 1 -> registers[a & 3] = b;
                case 2 -> registers[a & 3] /= registers[b & 3];
                case 3 -> registers[a & 3] ^= data[b];
                case 4 -> data[registers[b & 3] & 7] = note(registers[a & 3]);
                case 5 -> pc = (registers[a & 3] & 1) == 0 ? 3 * b : pc;
                case 6 -> {
                    if (--registers[a & 3] > 0) {
                        pc = 3 * b;
                    }
                }
                case 7 -> pc = 3 * (registers[a & 3] & 3);
                default -> {
                    return registers[a & 3];
                }
            }
        }
        return registers[0] + registers[1] + registers[2] + registers[3] + pc;
    }

    // functions

    public static long run() {
        for (int round = 0; round < 3; round++) {
            // The first two are alike, and differ in their mutable state.
            Cell shared = new Cell();
            Function function = Jit.specialize(Function.class, make(shared, round / 2 + 2));
            for (int x = -3; x < 60; x++) {
                int[] data = x == 50 ? null : new int[x < 40 ? 24 : x % 12];
                for (int i = 0; data != null && i < data.length; i++) {
                    data[i] = (i * 7 + x) % 11 - 2;
                }
                try {
                    note(function.apply(data, x));
                } catch (RuntimeException thrown) {
                    note(thrown.getClass().getName().length());
                }
                for (int i = 0; data != null && i < data.length; i++) {
                    note(data[i]);
                }
                note(shared.value);
            }
        }
        return trace;
    }
}
