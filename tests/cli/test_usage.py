"""The command line itself."""

import unittest

from command import NEGATE, CommandTest

COMMANDS = ["run", "compile", "check", "bench", "explain"]


class Usage(CommandTest):
    def test_help_names_each_command_and_only_its_own_flags(self):
        for command in COMMANDS:
            self.assertIn(f"\n  {command} ", self.fxcc("--help"))
            text = self.fxcc(command, "--help")
            self.assertTrue(text.startswith(f"Usage: fxcc {command} GRAPH"))
            self.assertEqual("--emit" in text, command == "compile")
            self.assertEqual("--json" in text, command in ("bench", "explain"))
            self.assertEqual(self.fxcc("help", command), text)

    def test_version(self):
        for words in [[], *([command] for command in COMMANDS)]:
            self.assertRegex(self.fxcc(*words, "--version"), r"^fxcc \d+\.\d+\.\d+\n$")

    def test_bad_usage(self):
        self.write("g.fx", NEGATE)
        for line, cause in {
            "": "no command",
            "walk g.fx": "'walk' is not a command",
            "run": "no graph",
            "run g.fx g.fx": "one graph",
            "run missing.fx": "'missing.fx': No such file",
            "run .": "Is a directory",
            "run g.fx --fast": "no option --fast",
            "run g.fx --emit ir": "no option --emit",
            "run g.fx --device": "--device needs cuda, emu or cpu",
            "run g.fx --device tpu": "not 'tpu'",
            "run g.fx --dim rows": "not 'rows'",
            "run g.fx --dim rows=4k": "not 'rows=4k'",
            "run g.fx --dim rows=9223372036854775808": "an integer",
            "run g.fx --dim rows=1 --dim rows=2": "'rows' two values",
            "run g.fx --device cpu --dim rows=-1": "negative",
            "run g.fx --device cpu --dim columns=1": "'columns'; it has rows",
            "run g.fx --device cpu": "--dim rows=",
            "run g.fx --seed 18446744073709551616": "64-bit",
            "run g.fx --schedule map --schedule row": "one --schedule",
            "run - --inputs -": "read once",
            "compile g.fx --emit java": "not 'java'",
            "compile g.fx --arch sm_35": "sm_35",
            "compile g.fx --multiprocessors 0": "from 1",
            "explain g.fx --json=yes": "takes no value",
            "check g.fx --device cpu": "cpu is the reference",
            "bench g.fx --device emu": "only a GPU",
            "bench g.fx --json --brief": "not both",
        }.items():
            with self.subTest(line):
                self.assertEqual(self.refuses(2, cause, *line.split()).stdout, "")

    def test_flags_take_either_form_in_any_place(self):
        self.write("-g.fx", NEGATE)
        text = self.fxcc("run", "--dim=rows=2", "--device", "cpu", "--", "-g.fx")
        self.assertIn("out0: f32[2, 3]", text)
        self.assertIn("agrees", self.fxcc("check", "./-g.fx", "-j1", "--dim=rows=2"))

    def test_a_graph_on_standard_input(self):
        words = ["run", "-", "--device", "cpu", "--dim", "rows=1"]
        self.assertIn("out0: f32[1, 3]", self.fxcc(*words, input=NEGATE))
        done = self.refuses(2, "'z'", *words, input=NEGATE.replace("neg(x)", "neg(z)"))
        self.assertTrue(done.stderr.startswith("<stdin>:2:13: "), done.stderr)


if __name__ == "__main__":
    unittest.main()
