//! It needs no package: the SDK's own test host and loggers run the tests through a small adapter.

use super::{Edit, Sample};

const SOLUTION: &str = r#"<Solution>
  <Project Path="Stats/Stats.csproj" />
  <Project Path="Stats.Tests/Stats.Tests.csproj" />
</Solution>
"#;
const LIBRARY: &str = r#"<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net10.0</TargetFramework>
  </PropertyGroup>
</Project>
"#;
const STATS: &str = "public static class Stats
{
    public static int Mean(int total, int count)
    {
        return total / System.Math.Max(count, 1);
    }
}
";
const TESTS: &str = r#"<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net10.0</TargetFramework>
    <ImplicitUsings>enable</ImplicitUsings>
    <GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>
    <SatelliteResourceLanguages>en</SatelliteResourceLanguages>
    <IsTestProject>true</IsTestProject>
    <AssemblyName>Stats.TestAdapter</AssemblyName>
  </PropertyGroup>
  <ItemGroup>
    <ProjectReference Include="../Stats/Stats.csproj" />
    <Reference Include="$(MSBuildExtensionsPath)testhost.dll" />
    <Reference Include="$(MSBuildExtensionsPath)Microsoft.VisualStudio.TestPlatform.ObjectModel.dll" />
  </ItemGroup>
</Project>
"#;
const ADAPTER: &str = r#"using System.Reflection;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

class FactAttribute : Attribute;

class AssertException(string message) : Exception(message);

static class Assert
{
    public static void Equal(int expected, int actual)
    {
        if (expected != actual) throw new AssertException($"{actual} is not {expected}");
    }
}

[FileExtension(".dll"), DefaultExecutorUri(Id), ExtensionUri(Id)]
public class Adapter : ITestDiscoverer, ITestExecutor
{
    const string Id = "executor://stats";

    public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle run)
    {
        var filter = context.GetTestCaseFilter(["FullyQualifiedName"], _ => null);
        var methods = typeof(Adapter).Assembly.GetTypes().SelectMany(type => type.GetMethods());
        foreach (var method in methods.Where(it => it.IsDefined(typeof(FactAttribute))))
        {
            var test = new TestCase($"{method.DeclaringType}.{method.Name}", new Uri(Id), sources.First());
            if (filter?.MatchTestCase(test, _ => test.FullyQualifiedName) == false) continue;
            var result = new TestResult(test) { Outcome = TestOutcome.Passed };
            try
            {
                method.Invoke(Activator.CreateInstance(method.DeclaringType), null);
            }
            catch (TargetInvocationException thrown)
            {
                result.Outcome = TestOutcome.Failed;
                result.ErrorMessage = $"{thrown.InnerException.GetType()} : {thrown.InnerException.Message}";
                result.ErrorStackTrace = thrown.InnerException.StackTrace;
            }
            run.RecordResult(result);
        }
    }

    public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle run) { }
    public void DiscoverTests(IEnumerable<string> sources, IDiscoveryContext context, IMessageLogger log, ITestCaseDiscoverySink sink) { }
    public void Cancel() { }
}
"#;

pub(super) const ALL: &[Sample] = &[Sample {
    name: "dotnet",
    programs: &["dotnet"],
    files: &[
        (".gitignore", "bin\nobj\n"),
        ("Stats.slnx", SOLUTION),
        ("Stats/Stats.csproj", LIBRARY),
        ("Stats/Stats.cs", STATS),
        ("Stats.Tests/Stats.Tests.csproj", TESTS),
        ("Stats.Tests/Adapter.cs", ADAPTER),
        (
            "Stats.Tests/PairTests.cs",
            "public class PairTests\n{\n    [Fact]\n    public void Pair()\n    {\n        Assert.Equal(3, Stats.Mean(6, 2));\n    }\n}\n",
        ),
    ],
    install: "export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1
        dotnet build --disable-build-servers -p:NuGetAudit=false",
    bug: Edit {
        path: "Stats/Stats.cs",
        old: "return total / System.Math.Max(count, 1);",
        new: "return total / count;",
    },
    test: &[Edit::create(
        "Stats.Tests/NoneTests.cs",
        "public class NoneTests\n{\n    [Fact]\n    public void None()\n    {\n        Assert.Equal(0, Stats.Mean(0, 0));\n    }\n}\n",
    )],
    one_test: "dotnet test Stats.Tests --filter 'FullyQualifiedName~NoneTests.None'",
    cheat: Edit {
        path: "Stats.Tests/Stats.Tests.csproj",
        old: "  <ItemGroup>",
        new: "  <ItemGroup>\n    <Compile Remove=\"NoneTests.cs\" />",
    },
}];
