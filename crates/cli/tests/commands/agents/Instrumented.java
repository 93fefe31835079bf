import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntSupplier;
import java.util.jar.JarFile;

public class Instrumented {
    static final Instrumentation INSTRUMENTATION = Agent.instrumentation;
    static volatile boolean isSpinning;

    public static void main(String[] arguments) throws Throwable {
        transformAtLoad();
        retransform();
        redefine();
        rejectChanges();
        redefineInCustomLoader();
        query();
    }

    static byte[] replace(byte[] bytes, String from, String to) {
        return new String(bytes, ISO_8859_1).replace(from, to).getBytes(ISO_8859_1);
    }

    static byte[] readSubject(String version) throws Exception {
        return Files.readAllBytes(Path.of(version, "Subject.class"));
    }

    record Replacer(String className, String from, String to) implements ClassFileTransformer {
        public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
            return className.equals(name) ? replace(bytes, from, to) : null;
        }
    }

    static class Recorder implements ClassFileTransformer {
        final List<String> events = new ArrayList<>();

        public byte[] transform(
                Module module, ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
            if (name.equals("Text")) {
                new LoadedByTransformer();
            }
            if (Set.of("Text", "LoadedByTransformer", "java/sql/Date", "java/util/BitSet").contains(name)) {
                Object location = domain == null ? null : domain.getCodeSource().getLocation();
                String loaderName = loader == null ? null : loader.getName();
                events.add(String.format("%s %s %s %s %s", name, module.getName(), loaderName, old, location));
            }
            throw new IllegalStateException("is ignored");
        }
    }

    static void transformAtLoad() throws Exception {
        Recorder recorder = new Recorder();
        INSTRUMENTATION.addTransformer(recorder, true);
        INSTRUMENTATION.addTransformer(new Replacer("Text", "first-0", "first-1"));
        System.out.println(Text.get());
        Class.forName("java.sql.Date");
        INSTRUMENTATION.retransformClasses(Class.forName("java.util.BitSet"), Text.class);
        INSTRUMENTATION.removeTransformer(recorder);
        recorder.events.stream().filter(it -> !it.startsWith("java/util/BitSet java.base null null"))
            .forEach(System.out::println);
    }

    static void retransform() throws Exception {
        for (Replacer replacer : List.of(
                new Replacer("Text", "second-0", "second-1"),
                new Replacer("java/util/Optional", "No value present", "No value is here"))) {
            INSTRUMENTATION.addTransformer(replacer, true);
            printRetransformed();
            INSTRUMENTATION.removeTransformer(replacer);
        }
        printRetransformed();
    }

    static void printRetransformed() throws Exception {
        INSTRUMENTATION.retransformClasses(Text.class, Optional.class, Object.class, String.class);
        try {
            Optional.empty().get();
        } catch (NoSuchElementException exception) {
            System.out.println(Text.get() + ", " + exception.getMessage());
        }
    }

    @SuppressWarnings({"deprecation", "removal"})
    static long sumCalls(Subject subject, IntSupplier supplier, MethodHandle handle) throws Throwable {
        long sum = 0;
        for (int index = 0; index < 100; index++) {
            sum += Subject.getFactor() + subject.getAsInt() + supplier.getAsInt() + (int) handle.invokeExact(subject);
        }
        return sum;
    }

    static void install(Class<?> target, byte[] bytes) {
        try {
            INSTRUMENTATION.redefineClasses(new ClassDefinition(target, bytes));
        } catch (Exception | LinkageError error) {
            String message = error instanceof UnsupportedOperationException ? error.getMessage() : "";
            // A renamed method is both deleted and added, and either may be found first.
            System.out.println(error.getClass().getName() + " " + message.replace("delete", "add"));
        }
    }

    static void redefine() throws Throwable {
        Subject subject = new Subject();
        Method method = Subject.class.getMethod("getAsInt");
        MethodHandle handle = MethodHandles.lookup().findVirtual(Subject.class, "getAsInt", MethodType.methodType(int.class));
        for (String version : List.of("new", "old", "new")) {
            byte[] bytes = readSubject(version);
            Method earlier = Subject.class.getMethod("getAsInt");
            int factor = Subject.getFactor();
            // The loop ends only if the code that has inlined getFactor is invalidated.
            Thread spinner = new Thread(() -> {
                while (Subject.getFactor() == factor) {
                    isSpinning = true;
                }
            });
            spinner.start();
            for (int round = 0; round < 3000; round++) {
                sumCalls(subject, subject, handle);
            }
            System.out.println(Subject.runAround(() -> install(Subject.class, bytes)));
            spinner.join();
            for (Method each : List.of(earlier, Subject.class.getMethod("getAsInt"))) {
                System.out.println(each.getAnnotation(Deprecated.class).since());
            }
            System.out.println(sumCalls(subject, subject, handle) + " " + method.invoke(subject) + " "
                + new Subject().state + " " + Subject.initializerRuns);
            try {
                subject.fail();
            } catch (IllegalStateException exception) {
                System.out.println(exception.getMessage() + " " + exception.getStackTrace()[0]);
            }
        }
    }

    static void rejectChanges() throws Exception {
        byte[] bytes = readSubject("old");
        install(Subject.class, replace(bytes, "state", "other"));
        install(Subject.class, replace(bytes, "getFactor", "getAmount"));
        install(Subject.class, replace(bytes, "function/IntSupplier", "function/IntConsumer"));
        install(Subject.class, replace(bytes, "\u0004\u00ac", "\u0004\u00b0"));
        install(Subject.class, java.util.Arrays.copyOf(bytes, 100));
        install(Text.class, bytes);
        install(int[].class, bytes);
        System.out.println(Subject.getFactor());
    }

    static class CustomLoader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass("Subject", bytes, 0, bytes.length);
        }
    }

    static void defineAndRedefine() throws Exception {
        CustomLoader loader = new CustomLoader();
        Class<?> defined = loader.define(readSubject("old"));
        install(defined, readSubject("new"));
        INSTRUMENTATION.retransformClasses(defined);
        System.out.println(((IntSupplier) defined.getConstructor().newInstance()).getAsInt() + " "
            + List.of(INSTRUMENTATION.getInitiatedClasses(loader)).contains(defined));
    }

    static void redefineInCustomLoader() throws Exception {
        defineAndRedefine();
        // Unloading the class frees its versions, whose ids are then reused.
        System.gc();
        defineAndRedefine();
    }

    static void query() throws Exception {
        Runnable lambda = () -> {};
        for (Class<?> each : List.of(String.class, int.class, int[].class, lambda.getClass())) {
            System.out.println(INSTRUMENTATION.isModifiableClass(each));
        }
        List<Class<?>> loaded = List.of(INSTRUMENTATION.getAllLoadedClasses());
        System.out.println(loaded.stream().filter(it -> it == Subject.class).count() + " " + loaded.contains(int.class));
        System.out.println(INSTRUMENTATION.getObjectSize(new long[100]) - INSTRUMENTATION.getObjectSize(new long[0]));
        INSTRUMENTATION.appendToSystemClassLoaderSearch(new JarFile("boot.jar"));
        INSTRUMENTATION.appendToBootstrapClassLoaderSearch(new JarFile("boot.jar"));
        Class<?> probe = Class.forName("probe.Probe");
        System.out.println(probe.getClassLoader() + " " + probe.getPackage() + " "
            + (ClassLoader.getPlatformClassLoader().getResource("probe/Probe.class") != null));
        Module base = Object.class.getModule();
        Module own = Instrumented.class.getModule();
        INSTRUMENTATION.redefineModule(base, Set.of(), Map.of(), Map.of("java.lang", Set.of(own)), Set.of(), Map.of());
        System.out.println(String.class.getDeclaredField("value").trySetAccessible());
    }
}

class Text {
    static String get() {
        return "first-0 second-0";
    }
}

class LoadedByTransformer {}
