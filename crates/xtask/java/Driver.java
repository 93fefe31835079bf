/** Times a workload alike on every JVM. `cargo xtask bench` puts the workload's name in place of {@code Workload}. */
public final class Driver {
    private static final int RUNS = 7;

    /** Volatile, so that no compiler sees a constant. */
    private static volatile int size;

    /** The median nanoseconds of a run after the warm-up, or -1 if a result is wrong. */
    public static long time(int n, long expected, int warmUpMillis) {
        size = n;
        long[] sorted = new long[RUNS];
        long warm = System.nanoTime() + warmUpMillis * 1_000_000L;
        for (int count = 0, warmUps = 0; count < RUNS; ) {
            long start = System.nanoTime();
            if (Workload.run(size) != expected) {
                return -1;
            }
            long nanos = System.nanoTime() - start;
            if (start - warm >= 0 && warmUps >= 3) {
                int at = count++;
                for (; at > 0 && sorted[at - 1] > nanos; at--) {
                    sorted[at] = sorted[at - 1];
                }
                sorted[at] = nanos;
            }
            warmUps++;
        }
        return sorted[RUNS / 2];
    }

    public static void main(String[] arguments) {
        int n = Integer.parseInt(arguments[0]);
        boolean once = arguments.length == 1;
        System.out.println(once ? Workload.run(n) : time(n, Long.parseLong(arguments[1]), Integer.parseInt(arguments[2])));
    }

    private static final class Workload {
        static long run(int n) {
            return n;
        }
    }
}
