import java.io.BufferedReader;
import java.io.InputStreamReader;

/** At each line of input, fills the young generation several times and collects the whole heap. */
public class Garbage {
    static volatile byte[] kept;

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (System.out.println("ready"); input.readLine() != null; System.out.println("ready")) {
            for (int round = 0; round < 3; round++) {
                for (int i = 0; i < 4000; i++)
                    kept = new byte[10000];
                System.gc();
            }
            Thread.getAllStackTraces();
        }
    }
}
