package java.lang;

public final class Float {
    public static final Class<Float> TYPE = Class.getPrimitiveClass("float");

    private Float() {}

    public static native int floatToRawIntBits(float x);

    public static native float intBitsToFloat(int bits);

    public static int floatToIntBits(float x) { return isNaN(x) ? 0x7fc00000 : floatToRawIntBits(x); }

    public static boolean isNaN(float x) { return x != x; }

    public static boolean isFinite(float x) { return x - x == 0; }

    public static boolean isInfinite(float x) { return !isFinite(x) && !isNaN(x); }

    public static int hashCode(float x) { return Integer.hashCode(floatToIntBits(x)); }

    public static int compare(float a, float b) {
        return a < b ? -1 : a > b ? 1 : Integer.compare(floatToIntBits(a), floatToIntBits(b));
    }

    public static float sum(float a, float b) { return a + b; }

    public static float min(float a, float b) { return Math.min(a, b); }

    public static float max(float a, float b) { return Math.max(a, b); }
}
