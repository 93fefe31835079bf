package java.lang;

public final class Double {
    public static final Class<Double> TYPE = Class.getPrimitiveClass("double");

    private Double() {}

    public static native long doubleToRawLongBits(double x);

    public static native double longBitsToDouble(long bits);

    public static long doubleToLongBits(double x) { return isNaN(x) ? 0x7ff8000000000000L : doubleToRawLongBits(x); }

    public static boolean isNaN(double x) { return x != x; }

    public static boolean isFinite(double x) { return x - x == 0; }

    public static boolean isInfinite(double x) { return !isFinite(x) && !isNaN(x); }

    public static int hashCode(double x) { return Long.hashCode(doubleToLongBits(x)); }

    public static int compare(double a, double b) {
        return a < b ? -1 : a > b ? 1 : Long.compare(doubleToLongBits(a), doubleToLongBits(b));
    }

    public static double sum(double a, double b) { return a + b; }

    public static double min(double a, double b) { return Math.min(a, b); }

    public static double max(double a, double b) { return Math.max(a, b); }
}
