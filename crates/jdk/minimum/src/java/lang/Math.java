package java.lang;

public final class Math {
    private Math() {}

    public static int abs(int x) { return x < 0 ? -x : x; }

    public static int min(int a, int b) { return a < b ? a : b; }

    public static int max(int a, int b) { return a > b ? a : b; }

    public static int floorDiv(int a, int b) { return (a ^ b) < 0 && a % b != 0 ? a / b - 1 : a / b; }

    public static int floorMod(int a, int b) { return a - floorDiv(a, b) * b; }

    public static int incrementExact(int x) { return addExact(x, 1); }

    public static int decrementExact(int x) { return subtractExact(x, 1); }

    public static int negateExact(int x) { return subtractExact(0, x); }

    public static long abs(long x) { return x < 0 ? -x : x; }

    public static long min(long a, long b) { return a < b ? a : b; }

    public static long max(long a, long b) { return a > b ? a : b; }

    public static long floorDiv(long a, long b) { return (a ^ b) < 0 && a % b != 0 ? a / b - 1 : a / b; }

    public static long floorMod(long a, long b) { return a - floorDiv(a, b) * b; }

    public static long incrementExact(long x) { return addExact(x, 1); }

    public static long decrementExact(long x) { return subtractExact(x, 1); }

    public static long negateExact(long x) { return subtractExact(0, x); }

    public static long floorDiv(long a, int b) { return floorDiv(a, (long) b); }

    public static int floorMod(long a, int b) { return (int) floorMod(a, (long) b); }

    public static int addExact(int a, int b) { return toIntExact((long) a + b); }

    public static int subtractExact(int a, int b) { return toIntExact((long) a - b); }

    public static int multiplyExact(int a, int b) { return toIntExact((long) a * b); }

    public static int toIntExact(long x) {
        if ((int) x != x) throw new ArithmeticException("integer overflow");
        return (int) x;
    }

    public static long addExact(long a, long b) { return unlessOverflow(a + b, a + b < a != b < 0); }

    public static long subtractExact(long a, long b) { return unlessOverflow(a - b, a - b > a != b < 0); }

    public static long multiplyExact(long a, long b) {
        return unlessOverflow(a * b, multiplyHigh(a, b) != a * b >> 63);
    }

    public static long multiplyExact(long a, int b) { return multiplyExact(a, (long) b); }

    private static long unlessOverflow(long result, boolean overflow) {
        if (overflow) throw new ArithmeticException("long overflow");
        return result;
    }

    public static long multiplyFull(int a, int b) { return (long) a * b; }

    public static long unsignedMultiplyHigh(long a, long b) {
        return multiplyHigh(a, b) + (a < 0 ? b : 0) + (b < 0 ? a : 0);
    }

    public static float abs(float x) { return copySign(x, 1); }

    public static float min(float a, float b) { return a != a || b == b && Float.compare(a, b) < 0 ? a : b; }

    public static float max(float a, float b) { return Float.compare(a, b) >= 0 ? a : b; }

    public static float signum(float x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

    public static float copySign(float magnitude, float sign) {
        int bits = Float.floatToRawIntBits(magnitude) & Integer.MAX_VALUE;
        return Float.intBitsToFloat(bits | Float.floatToRawIntBits(sign) & Integer.MIN_VALUE);
    }

    public static int round(float x) {
        double below = floor(x);
        return (int) (x - below >= 0.5 ? below + 1 : below);
    }

    public static native float fma(float a, float b, float c);

    public static double abs(double x) { return copySign(x, 1); }

    public static double min(double a, double b) { return a != a || b == b && Double.compare(a, b) < 0 ? a : b; }

    public static double max(double a, double b) { return Double.compare(a, b) >= 0 ? a : b; }

    public static double signum(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

    public static double copySign(double magnitude, double sign) {
        long bits = Double.doubleToRawLongBits(magnitude) & Long.MAX_VALUE;
        return Double.longBitsToDouble(bits | Double.doubleToRawLongBits(sign) & Long.MIN_VALUE);
    }

    public static long round(double x) {
        double below = floor(x);
        return (long) (x - below >= 0.5 ? below + 1 : below);
    }

    public static native double fma(double a, double b, double c);

    public static native long multiplyHigh(long a, long b);

    public static native double sqrt(double x);

    public static native double floor(double x);

    public static native double ceil(double x);

    public static native double rint(double x);

    public static native double sin(double x);

    public static native double cos(double x);

    public static native double tan(double x);

    public static native double exp(double x);

    public static native double log(double x);

    public static native double log10(double x);

    public static native double pow(double base, double exponent);
}
