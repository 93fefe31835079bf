package demo;

/** What the tests of the command line call. */
public class Calls extends Base {
    static int twice(int value) { return 2 * value; }
    static long twice(long value) { return 2 * value; }
    static double mix(byte b, short s, char c, float f, double d, boolean negate) {
        double sum = b + s + c + f + d;
        return negate ? -sum : sum;
    }
    static int[][] swap(int[][] rows) { return new int[][] {rows[1], rows[0]}; }
    static String same(String text) { return text; }
    static char first(char[] letters) { return letters[0]; }
    static void nothing() {}
    static int divide(int left, int right) { return left / right; }
    static int sum(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) sum += i ^ sum;
        return count < 0 ? depth(-count) : sum;
    }
    static void spin() { while (true) {} }
    static int depth(int left) { return left == 0 ? 0 : 1 + depth(left - 1); }
    static int hoard(int megabytes) { return new byte[megabytes << 20].length; }
    static void quit(int status) { System.exit(status); }
    static String origin() {
        ClassLoader loader = Calls.class.getClassLoader();
        Package own = loader.getDefinedPackage("demo");
        return String.format("%s %s %s %s %s", java.util.Arrays.toString(loader.getDefinedPackages()),
            own == Base.class.getPackage(), own.getImplementationVersion(), own.getSpecificationTitle(), own.isSealed());
    }
    static native void foreign();
    int instance() { return 1; }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("linger")) {
            Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
            System.out.println("ready");
            System.in.read();
        }
        boolean asserts = false;
        assert asserts = true;
        System.out.println(String.join("|", arguments) + " " + System.getProperty("key") + " " + asserts);
    }
}

class Base {
    static int inherited() { return 7; }
}
