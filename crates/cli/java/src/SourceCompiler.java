import com.sun.source.tree.ClassTree;
import com.sun.source.util.JavacTask;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.tools.DiagnosticCollector;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/**
 * Compiles one source file as java's source launcher does: its name need not be that of its public class.
 * The arguments are the file and then javac's options. Prints the simple name of the file's first class.
 */
final class SourceCompiler extends SimpleJavaFileObject {
    private final Path file;

    private SourceCompiler(Path file) {
        super(file.toUri(), Kind.SOURCE);
        this.file = file;
    }

    @Override
    public String getName() {
        return file.toString();
    }

    @Override
    public CharSequence getCharContent(boolean ignoresEncodingErrors) throws IOException {
        return Files.readString(file);
    }

    @Override
    public boolean isNameCompatible(String simpleName, Kind kind) {
        return kind == Kind.SOURCE && !simpleName.endsWith("-info");
    }

    public static void main(String[] arguments) throws IOException {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var files = List.of(new SourceCompiler(Path.of(arguments[0])));
        var options = List.of(arguments).subList(1, arguments.length);
        if (!compiler.getTask(null, null, null, options, null, files).call()) {
            System.exit(1);
        }
        var parser = (JavacTask) compiler.getTask(null, null, new DiagnosticCollector<>(), options, null, files);
        for (var declaration : parser.parse().iterator().next().getTypeDecls()) {
            if (declaration instanceof ClassTree first) {
                System.out.print(first.getSimpleName());
                return;
            }
        }
    }
}
