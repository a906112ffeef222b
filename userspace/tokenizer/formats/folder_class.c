// SPDX-License-Identifier: MIT
/*
 * The tokenizer classes of transformers 5.27, and how AutoTokenizer chooses one.  Most classes
 * take only the tokens and merges from tokenizer.json, and build the rest themselves.
 * selftests/tokenizer/test_folders.py compares this table with transformers.
 */
#include <fnmatch.h>

#include "folder.h"

#define END_OF_TEXT	"<|endoftext|>"

#define QWEN_REGEX(letter, mark) \
	"\"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\\\r\\\\n\\\\p{L}\\\\p{N}]?" letter "+|\\\\p{N}" \
	"| ?[^\\\\s\\\\p{L}" mark "\\\\p{N}]+[\\\\r\\\\n]*|\\\\s*[\\\\r\\\\n]+" \
	"|\\\\s+(?!\\\\S)|\\\\s+\""

#define GENERIC		(&classes[0])
#define GPT2		(&classes[1])
#define LLAMA		(&classes[2])

static const struct tokenizer_class classes[] = {
	{
		.names = "TokenizersBackend PythonBackend PreTrained Bloom ",
		.model_types = "EvollaModel arctic aria beam bigbird_pegasus canary chatlm "
			       "cohere_asr ernie4_5 ernie4_5_moe flex_olmo fuyu glm glm4 glm4_moe "
			       "glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2 "
			       "gpt_bigcode gradium_phonon_tts granite granitemoe "
			       "granitemoehybrid granitemoeshared h2ovl_chat hyperclovax "
			       "hyperclovax_vlm internlm2 internlm3 iquestcoder jamba kimi_k25 "
			       "kimi_linear kosmos-2 llava llava_next mimo_v2_flash minicpm3 "
			       "minicpm_ocr minicpmv minicpmv4_6 minicpmv4_7 minimax_m2 ministral "
			       "ministral3 mistral mistral3 mistral_large4 mixtral modernbert "
			       "modernbert-decoder molmo molmo2 nemo_speechlm nemotron nvfp4 "
			       "nystromformer olmo2 olmo3 olmo_hybrid omniasr opencua openvla "
			       "paddleocr_vl pegasus_x persimmon phi3 phi3_v phimoe pix2struct "
			       "pixtral pocket_tts smolvlm stablelm step3_vl umt5 vipllava "
			       "voxtral voxtral_realtime xlm-roberta-xl ",
		.pipeline = PIPELINE_FILE,
	}, {
		.names = "GPT2 CodeGen ",
		.model_types = "blip-2 codegen dbrx emu3 gpt2 gpt_neo gptj hyperclovax_vision_v2 "
			       "instructblip instructblipvideo jais2 opt phi starcoder2 ",
		.pipeline = PIPELINE_BYTE_LEVEL,
		.token = { END_OF_TEXT, END_OF_TEXT, END_OF_TEXT, [PAD_TOKEN] = "" },
	}, {
		.names = "Llama ",
		.model_types = "idefics idefics2 ",
		.pipeline = PIPELINE_LLAMA,
		.flags = CLASS_PREFIX_SPACE,
		.token = { "<s>", "</s>", "<unk>" },
	}, {
		.names = "CodeLlama ",
		.model_types = "",
		.pipeline = PIPELINE_LLAMA,
		.template = TEMPLATE_CONFIG,
		.flags = CLASS_PREFIX_SPACE | CLASS_INFILLS,
		.token = { "<s>", "</s>", "<unk>" },
	}, {
		.names = "Roberta Bart LED Longformer Mvp ",
		.model_types = "bart bridgetower clap data2vec-text florence2 ibert led lilt "
			       "longformer mra mvp roberta roberta-prelayernorm ",
		.pipeline = PIPELINE_BYTE_LEVEL,
		.template = TEMPLATE_CLS_SEP,
		.token = { "<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>" },
	}, {
		.names = "Qwen2 ",
		.model_types = "audioflamingo3 colqwen2 cosmos3_omni dots3_note fun_asr_nano "
			       "hunyuan_vl internvl lighton_ocr llava_onevision1_5 "
			       "moss_transcribe_diarize ovis2 qianfan_ocr qwen2 qwen2_5_omni "
			       "qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_asr "
			       "qwen3_moe qwen3_next qwen3_omni_moe qwen3_vl qwen3_vl_moe "
			       "vibevoice ",
		.pipeline = PIPELINE_BYTE_LEVEL,
		.regex = QWEN_REGEX("\\\\p{L}", ""),
		.flags = CLASS_NFC | CLASS_RESETS_SPECIAL,
		.token = { "", END_OF_TEXT, END_OF_TEXT, [PAD_TOKEN] = END_OF_TEXT },
	}, {
		.names = "Qwen3_5 ",
		.model_types = "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4 qwen4_exp "
			       "qwen4_moe qwen4_moe_text qwen4_text ",
		.pipeline = PIPELINE_BYTE_LEVEL,
		.regex = QWEN_REGEX("[\\\\p{L}\\\\p{M}]", "\\\\p{M}"),
		.flags = CLASS_NFC | CLASS_NO_PAIR,
		.token = { "", END_OF_TEXT, END_OF_TEXT, [PAD_TOKEN] = END_OF_TEXT },
	}, {
		.names = "Gemma ",
		.model_types = "diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n "
			       "gemma3n_text recurrent_gemma shieldgemma2 t5gemma zaya ",
		.pipeline = PIPELINE_GEMMA,
		.token = { "<bos>", "<eos>", "<unk>", NULL, "<pad>", NULL, "<mask>" },
	}, {
		.names = "GPTNeoX ",
		.model_types = "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm ",
		.pipeline = PIPELINE_BYTE_LEVEL,
		.template = TEMPLATE_CONFIG,
		.flags = CLASS_NFC,
		.token = { END_OF_TEXT, END_OF_TEXT, END_OF_TEXT, [PAD_TOKEN] = "<|padding|>" },
	}, {
		.names = "Cohere ",
		.model_types = "aya_vision cohere cohere2 ",
		.pipeline = PIPELINE_BYTE_LEVEL,
		.flags = CLASS_NFC | CLASS_DIGITS | CLASS_READDS_SPECIAL,
		.token = { "<BOS_TOKEN>", "<|END_OF_TURN_TOKEN|>", "<UNK>", "<SEP>", "<PAD>",
			   "<CLS>", "<MASK_TOKEN>" },
	}, {
		.names = "Whisper ",
		.model_types = "whisper ",
		.pipeline = PIPELINE_BYTE_LEVEL,
		.template = TEMPLATE_WHISPER,
		.flags = CLASS_WRAPS_NAMED,
		.token = { END_OF_TEXT, END_OF_TEXT, END_OF_TEXT },
	}, {
		.names = "CLIP ",
		.model_types = "aimv2 clip clipseg groupvit omdet-turbo oneformer owlv2 owlvit "
			       "sam3 sam3_video xclip ",
		.pipeline = PIPELINE_CLIP,
		.template = TEMPLATE_BOS_EOS,
		.token = { "<|startoftext|>", END_OF_TEXT, END_OF_TEXT, [PAD_TOKEN] = END_OF_TEXT },
	}, {
		.names = "Deberta ",
		.model_types = "deberta ",
		.pipeline = PIPELINE_BYTE_LEVEL,
		.template = TEMPLATE_CLS_SEP,
		.token = { "[CLS]", "[SEP]", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]" },
	}, {
		.names = "Blenderbot ",
		.model_types = "blenderbot ",
		.pipeline = PIPELINE_BYTE_LEVEL,
		.flags = CLASS_PREFIX_SPACE | CLASS_MASK_LSTRIP,
		.token = { "<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>" },
	}, {
		.names = "Albert Auto Barthez Bartpho Basic Bert BertGeneration BertJapanese "
			 "Bertweet BigBird BioGpt BlenderbotSmall ByT5 CTRL Camembert Canine "
			 "Character Clvp ConvBert Cpm CpmAnt DPRContextEncoder "
			 "DPRQuestionEncoder DPRReader DebertaV2 Dia DistilBert Ergo Esm Esmc "
			 "FNet FSMT FastSpeech2Conformer Flaubert Funnel GPTNeoXJapanese GPTSw3 "
			 "Herbert Lasr LayoutLMv2 LayoutLMv3 LayoutXLM Luke Lxmert M2M100 MBart "
			 "MBart50 MLuke MPNet Marian MarkupLM Mecab Mgpstr MistralCommonBackend "
			 "MobileBert MyT5 Nllb Nougat OpenAIGPT PLBart Parakeet Pegasus Perceiver "
			 "Phobert Pop2Piano ProphetNet Rag Reformer RemBert RoCBert RoFormer "
			 "SeamlessM4T SentencePieceBackend Siglip Siglip2 Speech2Text SpeechT5 "
			 "Splinter SqueezeBert T5 Tapas Tipsv2 Udop VideoPrism Vits Wav2Vec2CTC "
			 "Wav2Vec2PhonemeCTC Wordpiece XGLM XLM XLMRoberta XLNet ",
		.model_types = "albert align bark bert bert-generation big_bird biogpt "
			       "blenderbot-small blip bros camembert canine chinese_clip clvp "
			       "convbert cpmant ctrl data2vec-audio deberta-v2 dia distilbert dpr "
			       "electra ergo ernie esm esmc esmfold2 flaubert flava fnet fsmt "
			       "funnel git gpt-sw3 gpt_neox_japanese granite_speech5_ctc "
			       "grounding-dino gte hubert jina_embeddings_v3 lasr_ctc "
			       "lasr_encoder layoutlm layoutlmv2 layoutlmv3 layoutxlm luke lxmert "
			       "m2m_100 marian markuplm mbart megatron-bert metaclip_2 mgp-str "
			       "mm-grounding-dino mobilebert mpnet mt5 musicgen musicgen_melody "
			       "nemotron3_5_asr nemotron_asr_streaming nllb-moe nomic_bert nougat "
			       "omniasr_ctc openai-gpt parakeet_ctc parakeet_rnnt parakeet_tdt "
			       "pegasus perceiver plbart pp_formulanet prophetnet rag reformer "
			       "rembert roc_bert roformer seamless_m4t seamless_m4t_v2 siglip "
			       "siglip2 speech_to_text speecht5 splinter squeezebert "
			       "switch_transformers t5 tapas tipsv2 trocr tvp udop unispeech "
			       "unispeech-sat videoprism vilt visual_bert vits wav2vec2 "
			       "wav2vec2-bert wav2vec2-conformer xglm xlm xlm-roberta xlnet xmod "
			       "yoso ",
		.pipeline = PIPELINE_UNSUPPORTED,
	},
};

/* For these model types, transformers distrusts the class that the folder names. */
static const char overruled_types[] =
	"arctic chatlm cohere_asr ernie4_5 ernie4_5_moe fuyu h2ovl_chat hyperclovax "
	"hyperclovax_vision_v2 hyperclovax_vlm internlm2 internlm3 iquestcoder jamba llava "
	"llava_next minicpm3 minicpmv minimax_m2 modernbert modernbert-decoder molmo molmo2 "
	"nemotron nvfp4 opencua openvla paddleocr_vl phi3 phi3_v phimoe qwen2 qwen3_5 qwen3_5_moe "
	"qwen3_5_moe_text qwen4_exp siglip2 smolvlm step3_vl vipllava ";

/* These models get the generic class, whatever their folders say. */
static const char *const generic_models[] = {
	"deepseek-ai/deepseek-r1-distill-llama-*", "deepseek-ai/deepseek-coder-*",
	"allenai/dolma2-tokenizer", "google/umt5-small", "naver-clova-ix/donut-*",
	"salesforce/blip2-opt-*", "salesforce/blip2-flan-t5-*", "salesforce/instructblip-flan-t5-*",
	"stepfun-ai/step-3.7-*",
};

static const struct tokenizer_class *class_named(const struct json *name)
{
	size_t len = name->len;

	if (name->type != JSON_STRING)
		return NULL;
	if (ends_with(name->str, "Fast"))
		len -= strlen("Fast");
	if (ends_with(name->str, "Tokenizer") || ends_with(name->str, "TokenizerFast"))
		len -= strlen("Tokenizer");
	else if (!strstr(name->str, "Backend"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (is_listed(classes[i].names, name->str, len))
			return &classes[i];
	return NULL;
}

static bool lists(const char *list, const struct json *word)
{
	return word->type == JSON_STRING && is_listed(list, word->str, word->len);
}

static const struct tokenizer_class *class_of_type(const struct json *type)
{
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (lists(classes[i].model_types, type))
			return &classes[i];
	return NULL;
}

static bool is_generic_model(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_models); i++)
		if (!fnmatch(generic_models[i], name, FNM_CASEFOLD))
			return true;
	return false;
}

/* The class in the folder's own Python code, the fast one if there are two, or a JSON null. */
static const struct json *remote_class(const struct folder *f)
{
	const struct json *map = folder_setting(f, "auto_map"), *item;
	const struct json *pair = map->type == JSON_ARRAY ? map : tok_json_get(map, "AutoTokenizer");
	const struct json *name = pair;

	json_for_each(item, pair)
		if (item->type == JSON_STRING)
			name = item;
	return name;
}

/*
 * transformers cannot load a vocab.json whose folder names no class.  One that has GPT-2's
 * special token and no word suffix is read as GPT-2's.
 */
static int class_for_bare_pair(struct folder *f)
{
	if (!has_member(f->vocab, END_OF_TEXT) || has_member(f->vocab, "a</w>"))
		return invalid(f,
			       "vocab.json does not say how text is split; put the model's tokenizer_config.json, with its \"tokenizer_class\", beside it");
	f->class = GPT2;
	return 0;
}

static int choose_by_type(struct folder *f, const struct json *type)
{
	if (json_is(type, "encoder-decoder"))
		type = tok_json_get(tok_json_get(f->side[MODEL_CONFIG], "encoder"), "model_type");
	f->class = class_of_type(type) ?: GENERIC;
	if (f->class->pipeline == PIPELINE_UNSUPPORTED)
		return folder_unsupported(f, MODEL_CONFIG,
					  "the tokenizer class of the model type \"%.64s\"",
					  type->str);
	return f->class == GENERIC && f->file->type == JSON_NULL && !f->spm ?
	       class_for_bare_pair(f) : 0;
}

int tok_folder_choose_class(struct folder *f, bool byte_level)
{
	const struct json *config = f->side[MODEL_CONFIG], *remote = remote_class(f);
	enum side_file from = is_set(f->side[TOKENIZER_CONFIG], "tokenizer_class") ?
			      TOKENIZER_CONFIG : MODEL_CONFIG;
	const struct json *name = tok_json_get(f->side[from], "tokenizer_class");
	const struct json *type = tok_json_get(config, "model_type");
	const struct tokenizer_class *implied = class_of_type(type);
	bool overruled = lists(overruled_types, type) ||
			 lists(overruled_types, tok_json_get(config, "model_name"));

	f->class = class_named(name);
	if (remote->type != JSON_NULL) {
		/* transformers asks to run that code only if it has no class for the model. */
		if (!f->class && !implied && !lists(overruled_types, type))
			return folder_unsupported(f, TOKENIZER_CONFIG,
						  "the tokenizer class \"%.100s\", which is the model's own Python code,",
						  remote->str);
	} else if (is_generic_model(f->name) || (f->class == LLAMA && byte_level && !overruled)) {
		f->class = GENERIC;
	} else if (name->len && implied && (implied == GENERIC || overruled)) {
		if (implied->pipeline == PIPELINE_UNSUPPORTED)
			return choose_by_type(f, type);
		f->class = implied;
	}
	if (!f->class && !name->len)
		return choose_by_type(f, type);
	if (!f->class)
		f->class = GENERIC;
	if (f->class->pipeline == PIPELINE_UNSUPPORTED)
		return folder_unsupported(f, from, "the tokenizer class \"%.64s\"", name->str);
	return 0;
}
