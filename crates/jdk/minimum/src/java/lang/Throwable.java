package java.lang;

/** The fields have the names that they have in a JDK, because the runtime reads them. */
public class Throwable implements java.io.Serializable {
    private transient Object backtrace;
    private transient int depth;
    private String detailMessage;
    /** This object itself until a cause is given. */
    private Throwable cause = this;
    /** Null if suppression is off. */
    private Throwable[] suppressed;
    private final boolean traced;

    public Throwable() { this((String) null); }

    public Throwable(String message) {
        detailMessage = message;
        suppressed = new Throwable[0];
        traced = true;
        fillInStackTrace();
    }

    public Throwable(String message, Throwable cause) { this(message, cause, true, true); }

    public Throwable(Throwable cause) { this(cause == null ? null : cause.toString(), cause); }

    protected Throwable(String message, Throwable cause, boolean suppression, boolean stackTrace) {
        detailMessage = message;
        this.cause = cause;
        suppressed = suppression ? new Throwable[0] : null;
        traced = stackTrace;
        if (traced) fillInStackTrace();
    }

    public String getMessage() { return detailMessage; }

    public String getLocalizedMessage() { return getMessage(); }

    public Throwable getCause() { return cause == this ? null : cause; }

    public synchronized Throwable initCause(Throwable cause) {
        if (this.cause != this) {
            throw new IllegalStateException("Can't overwrite cause with " + (cause == null ? "a null" : cause), this);
        }
        if (cause == this) throw new IllegalArgumentException("Self-causation not permitted", this);
        this.cause = cause;
        return this;
    }

    public final synchronized void addSuppressed(Throwable exception) {
        if (exception == this) throw new IllegalArgumentException("Self-suppression not permitted", exception);
        java.util.Objects.requireNonNull(exception, "Cannot suppress a null exception.");
        if (suppressed == null) return;
        Throwable[] longer = new Throwable[suppressed.length + 1];
        System.arraycopy(suppressed, 0, longer, 0, suppressed.length);
        longer[suppressed.length] = exception;
        suppressed = longer;
    }

    public final Throwable[] getSuppressed() { return suppressed == null ? new Throwable[0] : suppressed.clone(); }

    public Throwable fillInStackTrace() { return traced ? fillInStackTrace(0) : this; }

    private native Throwable fillInStackTrace(int unused);

    public String toString() {
        String message = getLocalizedMessage();
        return message == null ? getClass().getName() : getClass().getName() + ": " + message;
    }
}
