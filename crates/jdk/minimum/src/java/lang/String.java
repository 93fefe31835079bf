package java.lang;

/** Laid out as in a JDK, because the runtime makes and reads strings. */
public final class String implements java.io.Serializable, Comparable<String>, CharSequence {
    private final byte[] value;
    /** 0 for one byte a character, which is used whenever all fit; 1 for two, the low one first. */
    private final byte coder;
    private int hash;

    public String(char[] characters) { this(characters, 0, characters.length); }

    public String(char[] characters, int start, int count) {
        if (start < 0 || count < 0 || start > characters.length - count) {
            throw new StringIndexOutOfBoundsException(
                    "offset " + start + ", count " + count + ", length " + characters.length);
        }
        int bits = 0;
        for (int i = 0; i < count; i++) bits |= characters[start + i];
        coder = (byte) (bits > 0xff ? 1 : 0);
        value = new byte[count << coder];
        for (int i = 0; i < count; i++) {
            value[i << coder] = (byte) characters[start + i];
            if (coder == 1) value[2 * i + 1] = (byte) (characters[start + i] >> 8);
        }
    }

    public int length() { return value.length >> coder; }

    public boolean isEmpty() { return value.length == 0; }

    public char charAt(int index) {
        if (index < 0 || index >= length()) {
            throw new StringIndexOutOfBoundsException("String index out of range: " + index);
        }
        return (char) (coder == 0 ? value[index] & 0xff : value[2 * index] & 0xff | value[2 * index + 1] << 8);
    }

    public char[] toCharArray() {
        char[] characters = new char[length()];
        for (int i = 0; i < characters.length; i++) characters[i] = charAt(i);
        return characters;
    }

    public int compareTo(String other) {
        for (int i = 0; i < Math.min(length(), other.length()); i++) {
            if (charAt(i) != other.charAt(i)) return charAt(i) - other.charAt(i);
        }
        return length() - other.length();
    }

    public boolean equals(Object other) { return other instanceof String && compareTo((String) other) == 0; }

    public int hashCode() {
        int sum = hash;
        if (sum == 0) {
            for (int i = 0; i < length(); i++) sum = 31 * sum + charAt(i);
            hash = sum;
        }
        return sum;
    }

    public String toString() { return this; }

    public native String intern();

    public static String valueOf(Object object) { return object == null ? "null" : object.toString(); }

    public static String valueOf(boolean value) { return value ? "true" : "false"; }

    public static String valueOf(char value) { return new String(new char[] {value}); }

    public static String valueOf(int value) { return Long.toString(value); }

    public static String valueOf(long value) { return Long.toString(value); }
}
