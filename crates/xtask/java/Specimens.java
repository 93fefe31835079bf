import java.io.*;
import java.util.*;
import java.util.function.*;

/** Classes with most of what a class file can hold, for the fuzzer of the readers to damage. They are never run. */
@SuppressWarnings("this-escape")
public class Specimens extends AbstractList<String> implements Cloneable {
    static final long BIG = 1L << 40;
    static final String TEXT = "gr\u00fcn\0";
    protected volatile double weight;

    Specimens(int first, Object second) {
        this(first > 0 ? new StringBuilder(first < 9 ? "a" : "b") : second);
    }

    Specimens(Object only) {
        modCount = only == null ? 0 : 1;
    }

    @Override
    public String get(int index) {
        removeRange(0, index);
        return TEXT + index;
    }

    @Deprecated
    @Override
    public int size() {
        return new int[1].clone().length + super.hashCode();
    }

    sealed interface Shape permits Circle, Colour {
        int SIDES = 0;

        default double area() {
            return half(2);
        }

        private static double half(long whole) {
            return whole / 2.0;
        }
    }

    record Circle(double radius, List<String> tags) implements Shape {}

    enum Colour implements Shape {
        RED,
        GREEN
    }

    class Inner extends FilterInputStream {
        Inner(FilterInputStream other) throws IOException, CloneNotSupportedException {
            super(other);
            weight += in.read() + Specimens.this.clone().hashCode();
        }
    }

    abstract static class Merges {
        abstract void take(Number number, Serializable any, Comparable<?>[] many);

        static native void outside(char letter);

        void merge(boolean flag, Integer small, Long large, String[] words, int[][] table) {
            Number number = flag ? small : large;
            Object[] rows = flag ? words : table;
            AbstractList<?> list = flag ? new ArrayList<>() : new LinkedList<>();
            take(number, flag ? rows : table[0], flag ? words : new Integer[list.size()]);
        }

        static long shuffle(long[] longs, double[][] grid, byte[] bytes, boolean[] flags, float part) {
            long first = longs[0] = longs[1]++;
            grid = new double[2][(int) first];
            flags[0] |= (bytes[0] += 2) > part;
            return first << (short) (grid[0][1] *= part);
        }

        synchronized int guard(Reader reader, int key) throws IOException {
            try (reader) {
                synchronized (reader) {
                    switch (key) {
                        case 1, 2, 3 -> key = reader.read();
                        default -> throw new IllegalStateException();
                    }
                }
            } catch (EOFException | RuntimeException caught) {
                return caught instanceof Cloneable ? 1 : 0;
            } finally {
                key += 1000;
            }
            return switch (key) {
                case 10, 1000 -> 1;
                default -> key;
            };
        }
    }

    static Supplier<Object> capture(int count, List<String> words) {
        words.forEach(System.out::println);
        Supplier<Object> maker = ArrayList::new;
        return () -> new Object() {
            final Object made = count > 0 ? maker.get() : Specimens.class;
        };
    }
}
