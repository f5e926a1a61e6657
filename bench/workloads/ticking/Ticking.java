/** See ticking.c. */
public class Ticking {
    static int descend(int seed, int depth) {
        if (depth > 0) return descend(seed, depth - 1) + 1;
        for (int i = 0; i < 200_000; i++) seed = seed * 31 + (seed >> 7);
        return seed;
    }

    public static void main(String[] arguments) {
        for (int seed = 1; ; seed = descend(seed, 30)) {
            System.out.write(seed);
            System.out.flush();
        }
    }
}
