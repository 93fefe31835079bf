public class NativeUser {
    // Its class loads the JDK's AWT library when it initializes, but needs none of its functions.
    static int mixColor() {
        return new java.awt.Color(1, 2, 3).getRGB();
    }

    static long getUserId() {
        return new com.sun.security.auth.module.UnixSystem().getUid();
    }

    static void loadLibrary(String name) {
        System.loadLibrary(name);
    }
}
