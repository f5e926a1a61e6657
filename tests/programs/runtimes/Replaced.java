import java.net.URL;
import java.net.URLClassLoader;
import java.util.function.LongUnaryOperator;

/** Runs a class, unloads it, and runs another in its place. Prints the milliseconds of each. */
public class Replaced {
    static long run(String name) throws Exception {
        URL[] path = {Replaced.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader loader = new URLClassLoader(path, null)) {
            var work = (LongUnaryOperator) loader.loadClass(name).getConstructor().newInstance();
            long start = System.nanoTime();
            while (System.nanoTime() - start < 400_000_000) work.applyAsLong(start);
            long spent = (System.nanoTime() - start) / 1_000_000;
            Thread.sleep(300);
            return spent;
        }
    }

    public static void main(String[] arguments) throws Exception {
        long first = 0;
        // An older JVM frees code only in the second sweep after its class has gone.
        for (int i = 0; i < 2; i++) {
            first += run("Replaced$First");
            System.gc();
            Thread.sleep(100);
        }
        System.out.printf("{\"first\": %d, \"later\": %d}%n", first, run("Replaced$Later"));
        com.example.Stage.awaitRecorder();
    }

    public static class First implements LongUnaryOperator {
        public long applyAsLong(long seed) {
            for (int i = 0; i < 1_000_000; i++) seed = seed * 31 + (seed >> 7);
            return seed;
        }
    }

    public static class Later implements LongUnaryOperator {
        public long applyAsLong(long seed) {
            for (int i = 0; i < 1_000_000; i++) seed = seed * 31 + (seed >> 7);
            return seed;
        }
    }
}
