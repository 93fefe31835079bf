package java.lang;

public final class StringBuilder {
    private char[] characters = new char[32];
    private int count;

    public StringBuilder() {}

    public StringBuilder append(char value) {
        if (count == characters.length) {
            char[] longer = new char[2 * count];
            System.arraycopy(characters, 0, longer, 0, count);
            characters = longer;
        }
        characters[count++] = value;
        return this;
    }

    public StringBuilder append(String value) {
        String text = String.valueOf(value);
        for (int i = 0; i < text.length(); i++) append(text.charAt(i));
        return this;
    }

    public StringBuilder append(Object value) { return append(String.valueOf(value)); }

    public StringBuilder append(boolean value) { return append(String.valueOf(value)); }

    public StringBuilder append(int value) { return append(String.valueOf(value)); }

    public StringBuilder append(long value) { return append(String.valueOf(value)); }

    public String toString() { return new String(characters, 0, count); }
}
