import java.io.*;
import java.nio.file.*;

/**
 * Creates files through java.io, and prints the bytes of their names as java.nio.file finds them. Then prints some
 * of the system's error messages, which the locale translates.
 */
public class FileNames {
    public static void main(String[] args) throws IOException {
        File directory = Files.createTempDirectory("names").toFile();
        for (String name : new String[] {"caf\u00e9", "\u3042\ud83d\ude00\ud800"}) {
            File file = new File(directory, name);
            new FileOutputStream(file).close();
            Path path = Files.list(directory.toPath()).findFirst().orElseThrow();
            String uri = path.toUri().getRawPath(), decoded = path.getFileName().toString();
            System.out.println(uri.substring(uri.lastIndexOf('/') + 1) + " " + directory.list()[0].equals(decoded)
                + " " + file.getCanonicalFile().getName().equals(decoded) + " " + file.delete());
        }
        directory.delete();
        try {
            new FileInputStream("/");
        } catch (IOException exception) {
            System.out.println(exception);
        }
        try {
            Files.size(Path.of("/dev/null/file"));
        } catch (IOException exception) {
            System.out.println(exception);
        }
        try (var full = new FileOutputStream("/dev/full")) {
            full.write(0);
        } catch (IOException exception) {
            System.out.println(exception);
        }
    }
}
