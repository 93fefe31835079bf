import java.lang.module.ModuleFinder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;

/** Initializes the classes that its arguments name, in order, and prints what each is or why it failed. */
public class Loads {
    /** A system class loader that defines the main class itself. */
    public static class Loader extends ClassLoader {
        public Loader(ClassLoader parent) {
            super("custom", parent);
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.equals("Loads")) return super.loadClass(name, resolve);
            try (var input = getParent().getResourceAsStream("Loads.class")) {
                byte[] bytes = input.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (java.io.IOException cause) {
                throw new ClassNotFoundException(name, cause);
            }
        }
    }

    static String describe(Class<?> loaded) {
        var signers = loaded.getProtectionDomain().getCodeSource().getCodeSigners();
        return "loader " + loaded.getClassLoader().getName() + ", signers " + (signers == null ? 0 : signers.length)
                + ", certificates " + (loaded.getSigners() == null ? 0 : loaded.getSigners().length)
                + ", sealed " + loaded.getPackage().isSealed() + ", fields " + loaded.getDeclaredFields().length;
    }

    public static void main(String[] arguments) throws Exception {
        ClassLoader loader = Loads.class.getClassLoader();
        for (String argument : arguments) {
            if (argument.startsWith("truncate=")) {
                Files.write(Path.of(argument.substring("truncate=".length())), new byte[0]);
            } else if (argument.startsWith("open=")) {
                String name = argument.substring("open=".length());
                Module base = Object.class.getModule(), own = Loads.class.getModule();
                System.out.println(name + ": open " + base.isOpen(name, own) + ", exported " + base.isExported(name, own));
            } else if (argument.equals("layer")) {
                var finder = ModuleFinder.of(Path.of("modules"));
                var configuration = ModuleLayer.boot().configuration().resolve(finder, ModuleFinder.of(), Set.of("client"));
                loader = ModuleLayer.boot().defineModulesWithOneLoader(configuration, loader).findLoader("client");
            } else {
                try {
                    System.out.println(argument + ": " + describe(Class.forName(argument, true, loader)));
                } catch (ClassNotFoundException error) {
                    System.out.println(argument + ": not found");
                } catch (LinkageError | SecurityException error) {
                    System.out.println(argument + ": " + error.toString().replaceAll("@0x\\p{XDigit}+", "@"));
                }
            }
        }
    }
}
