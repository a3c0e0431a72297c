import java.lang.reflect.Method;
import java.util.Arrays;

/** Runs one algorithm of a built TagRec. Its own command line runs several at once, or lacks it. */
public class TimeTagRec {
    public static void main(String[] arguments) throws Exception {
        String folder = arguments[1], file = folder + "/" + arguments[2];
        switch (arguments[0]) {
            case "frequency" -> call("startModelCalculator", folder, file, 1, -5, false);
            case "recency" -> call("startRecCalculator", folder, file);
            case "semcon" -> activation(folder, file, "USER_TO_RESOURCE_ONLY");
            case "girp" -> call("startGirpCalculator", folder, file, false);
            case "bll" -> activation(folder, file, "NONE");
            case "bll_ac" -> activation(folder, file, "USER_TO_RESOURCE");
            case "folkrank" -> call("startFolkRankCalculator", folder, file, 1);
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    static void activation(String folder, String file, String kind) throws Exception {
        Object type = Class.forName("common.CalculationType").getField(kind).get(null);
        call("startActCalculator", folder, file, 1, 0.5, null, -5, false, type, true);
    }

    static void call(String name, Object... arguments) throws Exception {
        Method method = Arrays.stream(Class.forName("test.Pipeline").getDeclaredMethods())
                .filter(candidate -> candidate.getName().equals(name))
                .findFirst()
                .orElseThrow();
        method.setAccessible(true);
        method.invoke(null, arguments);
    }
}
