package java.lang;

public class NullPointerException extends RuntimeException {
    public NullPointerException() {}

    public NullPointerException(String message) { super(message); }

    public String getMessage() {
        String message = super.getMessage();
        return message != null ? message : getExtendedNPEMessage();
    }

    private native String getExtendedNPEMessage();
}
