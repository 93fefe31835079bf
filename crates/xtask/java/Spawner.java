import java.util.Arrays;

/** Starts children one after another, and prints the microseconds of the first, of the median and of the 99th percentile. */
public class Spawner {
    /** Keeps the heap's pages resident, so that copying page tables would show. */
    static byte[][] ballast;

    public static void main(String[] arguments) throws Exception {
        long[] nanos = new long[Integer.parseInt(arguments[0])];
        ballast = new byte[Integer.parseInt(arguments[1])][1 << 20];
        for (byte[] block : ballast) {
            Arrays.fill(block, (byte) 1);
        }
        for (int index = 0; index < nanos.length; index++) {
            long start = System.nanoTime();
            Process child = new ProcessBuilder("echo", "text").start();
            if (child.getInputStream().readAllBytes().length != 5 || child.waitFor() != 0) {
                throw new IllegalStateException("echo failed");
            }
            nanos[index] = System.nanoTime() - start;
        }
        long first = nanos[0];
        Arrays.sort(nanos);
        System.out.println(first / 1000 + " " + nanos[nanos.length / 2] / 1000 + " " + nanos[nanos.length * 99 / 100] / 1000);
    }
}
