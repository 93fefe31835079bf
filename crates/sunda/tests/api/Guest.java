import java.io.*;
import java.nio.file.*;

/** What the tests of the API call. */
public class Guest {
    static int counter;
    static final int[] CONSTANT = {1};
    static final Object LOCK = new Object();
    String label;
    long weight;

    Guest(String label) { this.label = label; }
    String greet(String other) { return label + " greets " + other; }
    static class Polite extends Guest {
        Polite() { super("polite"); }
        @Override String greet(String other) { return "good day"; }
    }

    static double all(boolean z, byte b, char c, short s, int i, long j, float f, double d, int i2, int i3, int i4, long last) {
        return z ? b + c + s + i + j + f + d + i2 + i3 + i4 + last : 0;
    }
    static float narrow(boolean z, byte b, char c, short s, float f, double d) { return z ? (float) (b + c + s + f + d) / (100 / b) : 0; }
    static double wide(int a, int b, int c, int d, int e, int f, int g, long h, double p, float q) {
        return ((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h + p / q;
    }
    static int same(int value) { return value; }
    static long same(long value) { return value; }
    static String same(String value) { return value; }
    static byte[] same(byte[] value) { return value; }
    static String[] same(String[] value) { return value; }
    static Object object(Object value) { return value; }
    static int count(Number[][] rows) { return rows.length; }
    static void fail() { throw new IllegalStateException("outer", new ArithmeticException("inner")); }
    static void scale(double[] values, double factor) { for (int i = 0; i < values.length; i++) values[i] *= factor; }

    interface Wide { Object get(); }
    interface Narrow extends Wide { String get(); }
    static class Token implements Serializable { }
    static ObjectInputStream serializeToken() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        new ObjectOutputStream(bytes).writeObject(new Token());
        return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()));
    }
    static Object getStringValueField() throws Exception { return String.class.getDeclaredField("value"); }
    static boolean hasSystemContextLoader() {
        return Thread.currentThread().getContextClassLoader() == ClassLoader.getSystemClassLoader();
    }

    static java.nio.ByteBuffer mapping;
    static void map(String path) throws IOException {
        try (RandomAccessFile file = new RandomAccessFile(path, "rw")) {
            mapping = file.getChannel().map(java.nio.channels.FileChannel.MapMode.READ_WRITE, 0, 8192);
        }
    }
    static int readMapping() { return mapping.get(4096); }
    static void setLength(String path, long length) throws IOException {
        try (RandomAccessFile file = new RandomAccessFile(path, "rw")) { file.setLength(length); }
    }

    static native int ask(String question, int[] hints);
    static int askSafely() {
        try { return ask("safe", new int[0]); } catch (RuntimeException | InternalError caught) { return -caught.getMessage().length(); }
    }

    static void spin() {
        synchronized (LOCK) {
            while (true) try { counter++; } catch (Throwable ignored) {}
        }
    }
    static void countForever() { while (true) counter++; }
    static int tally(long count) {
        var counts = new java.util.HashMap<String, Integer>();
        for (long i = 0; i < count; i++) counts.merge("key " + i % 100, 1, Integer::sum);
        return (int) counts.values().stream().filter(it -> it > 0).count();
    }
    static int locked() { synchronized (LOCK) { return 1; } }
    static void waitForever() throws Exception { synchronized (LOCK) { LOCK.wait(); } }
    static void spinWhilePrinting() {
        System.out.printf("%s", new Object() { @Override public String toString() { while (true) ask("now", CONSTANT); } });
    }
    static int recurse(int depth) { return recurse(depth + 1) + 1; }
    static void hoard() { for (Object[] chain = null; ; ) chain = new Object[] {chain, new long[1000]}; }
    static void quit() { System.exit(3); }
    static void startThreads(int count) {
        for (int i = 0; i < count; i++) new Thread(() -> { while (true) java.util.concurrent.locks.LockSupport.park(); }).start();
    }

    interface Shape { long size(); }
    static final class Square implements Shape { int side; public long size() { return (long) side * side; } }
    static final class Line implements Shape { int[] marks; public long size() { return marks.length; } }
    static long churn(int count, boolean lines) {
        Shape[] shapes = new Shape[count];
        for (int i = 0; i < count; i++) {
            if (lines) { Line line = new Line(); line.marks = new int[i]; shapes[i] = line; }
            else { Square square = new Square(); square.side = i; shapes[i] = square; }
        }
        long sum = 0;
        for (Shape shape : shapes) sum += shape.size();
        return sum;
    }

    static String read(String path) throws Exception { try (InputStream in = new FileInputStream(path)) { return new String(in.readAllBytes()); } }
    static String readPath(String path) throws Exception { return Files.readString(Path.of(path)); }
    static String write(String path) throws Exception { new FileOutputStream(path).close(); return ""; }
    static String writePath(String path) throws Exception { Files.writeString(Path.of(path), ""); return ""; }
    static String update(String path) throws Exception { new RandomAccessFile(path, "rw").close(); return ""; }
    static String delete(String path) { return "" + new File(path).delete(); }
    static String deletePath(String path) throws Exception { Files.delete(Path.of(path)); return ""; }
    static boolean exists(String path) { return new File(path).exists(); }
    static boolean findsItself() throws Exception { return Guest.class.getResourceAsStream("Guest.class").read() == 0xca; }
    static String everyday() throws Exception {
        new java.security.SecureRandom().nextInt();
        java.security.SecureRandom.getInstance("DRBG").nextInt();
        java.util.TimeZone.getDefault();
        java.util.logging.Logger.getLogger("guest").info("hello");
        var moment = java.time.Instant.EPOCH.atZone(java.time.ZoneId.of("Asia/Jakarta"));
        int digest = java.security.MessageDigest.getInstance("SHA-256").digest().length;
        return String.format(java.util.Locale.GERMANY, "%d %.1f %d", moment.getHour(), 0.5, digest);
    }
    static int variables() { return System.getenv().size(); }
    static int pageSize() throws Exception {
        var field = Class.forName("sun.misc.Unsafe", false, null).getDeclaredField("theUnsafe");
        field.setAccessible(true);
        return (Integer) field.getType().getMethod("pageSize").invoke(field.get(null));
    }
    static Object stranger() throws Exception {
        var place = Guest.class.getProtectionDomain().getCodeSource().getLocation();
        return new java.net.URLClassLoader(new java.net.URL[] {place}, null).loadClass("Guest$Stranger").getConstructor().newInstance();
    }
    public static class Stranger {
        static String name = "kept";
        static String name() { return name; }
    }
    static void readForever() throws Exception { java.nio.channels.Pipe.open().source().read(java.nio.ByteBuffer.allocate(1)); }
    static void breakPipe() throws Exception {
        var pipe = java.nio.channels.Pipe.open();
        pipe.source().close();
        pipe.sink().write(java.nio.ByteBuffer.allocate(1));
    }
    static String readMBean(String type, String attribute) throws Throwable {
        try {
            var name = new javax.management.ObjectName("java.lang:type=" + type);
            return java.lang.management.ManagementFactory.getPlatformMBeanServer().getAttribute(name, attribute).toString();
        } catch (javax.management.RuntimeMBeanException wrapper) {
            throw wrapper.getCause();
        }
    }
    static void echo() throws Exception {
        System.out.print(new String(System.in.readAllBytes()) + "!");
        System.err.print("done");
        System.out.close();
    }
}
